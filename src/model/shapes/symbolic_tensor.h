#pragma once

#include <unordered_map>

#include "model/graph/model.h"
#include "model/shapes/expr.h"

namespace onnxquant {

using Exprs = std::vector<Expr>;

/// What inference knows of one tensor.
struct SymbolicTensor {
  /// Longer vectors are data, not shapes, and their values are not followed.
  static constexpr std::size_t max_values = 64;

  ElementType element = ElementType::undefined;
  std::optional<Exprs> shape;
  std::optional<Exprs> values;     ///< The elements of a scalar or short vector of integers.
  std::optional<Tensor> constant;  ///< Its data, where all of it is known.
  std::string other_type;          ///< For a sequence, map or optional: its serialized TypeProto.

  static SymbolicTensor of(const Tensor& tensor);
};

/// The numbers, where no expression holds a symbol.
std::optional<std::vector<std::int64_t>> constants_of(const std::optional<Exprs>& expressions);

/// The sizes met so far, by the text that stands for them in ONNX's types.
class Sizes {
 public:
  /// A size that depends on data, or on an unknown operator.
  Expr fresh();
  static bool mentions_fresh(const std::string& text) { return text.find('?') != std::string::npos; }

  Dim to_dim(const Expr& size);
  /// A name that was not met before becomes a symbol; a dimension without a name, a fresh one.
  Expr from_dim(const Dim& dim);

  /// Also true for an expression that is some tensor's size, however it looks.
  [[nodiscard]] bool is_nonnegative(const Expr& value) const;

 private:
  std::unordered_map<std::string, Expr> known_;
  std::size_t fresh_count_ = 0;
};

}  // namespace onnxquant
