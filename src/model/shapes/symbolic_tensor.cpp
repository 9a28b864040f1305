#include "model/shapes/symbolic_tensor.h"

#include <algorithm>

#include "model/tensor/convert.h"

namespace onnxquant {

SymbolicTensor SymbolicTensor::of(const Tensor& tensor) {
  SymbolicTensor result{
      .element = tensor.type(), .shape = Exprs(tensor.shape().begin(), tensor.shape().end()), .constant = tensor};
  const bool integers = tensor.type() == ElementType::int64 || tensor.type() == ElementType::int32 ||
                        tensor.type() == ElementType::boolean;
  if (integers && tensor.rank() <= 1 && tensor.size() <= max_values) {
    const std::vector<std::int64_t> values = to_integers(tensor);
    result.values.emplace(values.begin(), values.end());
  }
  return result;
}

std::optional<std::vector<std::int64_t>> constants_of(const std::optional<Exprs>& expressions) {
  if (!expressions) return std::nullopt;
  std::vector<std::int64_t> numbers;
  for (const Expr& expression : *expressions) {
    const auto number = expression.constant();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

Expr Sizes::fresh() { return Expr::symbol("?" + std::to_string(fresh_count_++)); }

Dim Sizes::to_dim(const Expr& size) {
  if (const auto number = size.constant()) return {.size = std::max<std::int64_t>(*number, -1)};
  return {.name = known_.try_emplace(size.text(), size).first->first};
}

Expr Sizes::from_dim(const Dim& dim) {
  if (dim.is_fixed()) return dim.size;
  if (const auto found = known_.find(dim.name); found != known_.end()) return found->second;
  return dim.name.empty() || mentions_fresh(dim.name) ? fresh() : Expr::symbol(dim.name);
}

bool Sizes::is_nonnegative(const Expr& value) const {
  return always_at_most(0, value) || known_.contains(value.text());
}

}  // namespace onnxquant
