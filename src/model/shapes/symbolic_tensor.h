#pragma once

#include <unordered_map>

#include "model/graph/model.h"
#include "model/shapes/expr.h"

namespace onnxquant {

using Exprs = std::vector<Expr>;

/// What shape inference knows about one tensor.
struct SymbolicTensor {
  /// Longer vectors are taken to be data and not shapes, so their values are not tracked.
  static constexpr std::size_t max_values = 64;

  ElementType element = ElementType::undefined;
  std::optional<Exprs> shape;
  std::optional<Exprs> values;     ///< The elements of a scalar or short vector of integers.
  std::optional<Tensor> constant;  ///< The tensor's data, if all of it is known.
  std::string other_type;          ///< The serialized TypeProto of a sequence, map or optional.

  static SymbolicTensor of(const Tensor& tensor);
};

/// Returns the expressions as plain numbers, or nullopt if they are unknown or any of them holds a symbol.
std::optional<std::vector<std::int64_t>> constants_of(const std::optional<Exprs>& expressions);

/// Maps symbolic sizes to and from the dimension names that stand for them in ONNX's types.
class Sizes {
 public:
  /// Returns a new symbol, for a size that depends on data or on an unknown operator.
  Expr fresh();
  static bool mentions_fresh(const std::string& text) { return text.find('?') != std::string::npos; }

  Dim to_dim(const Expr& size);
  /// Converts a dimension to a size. A new name becomes a symbol, and an unnamed dimension becomes a fresh symbol.
  Expr from_dim(const Dim& dim);

  /// Whether `value` is provably not negative, or is known to be the size of some tensor.
  [[nodiscard]] bool is_nonnegative(const Expr& value) const;

 private:
  std::unordered_map<std::string, Expr> known_;
  std::size_t fresh_count_ = 0;
};

}  // namespace onnxquant
