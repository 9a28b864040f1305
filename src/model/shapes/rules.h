#pragma once

#include <stdexcept>

#include "model/shapes/symbolic_tensor.h"

// Rules that compute with symbolic sizes, which ONNX's own inference functions only pass through. They expect the
// operator forms of opset 13 and later.
namespace onnxquant {

/// Gives a rule access to a node's inputs and outputs. Asking for something unknown throws `std::range_error`, which
/// ends the rule and keeps what ONNX inferred. So a rule needs no checks, and reads like the operator's definition.
class RuleContext {
 public:
  RuleContext(const Node& node, std::span<const SymbolicTensor* const> inputs, std::span<SymbolicTensor> outputs,
              Sizes& sizes)
      : node_(&node), inputs_(inputs), outputs_(outputs), sizes_(&sizes) {}

  [[noreturn]] static void give_up() { throw std::range_error("unknown"); }

  template <typename T>
  static const T& known(const std::optional<T>& value) {
    if (!value) give_up();
    return *value;
  }

  [[nodiscard]] const Node& node() const { return *node_; }
  [[nodiscard]] Sizes& sizes() const { return *sizes_; }
  [[nodiscard]] std::size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has(std::size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }

  [[nodiscard]] const SymbolicTensor& input(std::size_t index) const {
    if (!has(index)) give_up();
    return *inputs_[index];
  }
  [[nodiscard]] const Exprs& shape(std::size_t index) const { return known(input(index).shape); }
  [[nodiscard]] const Exprs& values(std::size_t index) const { return known(input(index).values); }
  [[nodiscard]] std::vector<std::int64_t> numbers(std::size_t index) const {
    return known(constants_of(input(index).values));
  }
  /// Returns the values of an input that gives a shape, or fresh symbols if only its length is known.
  [[nodiscard]] Exprs values_or_fresh(std::size_t index) const;

  /// Converts an axis that may be negative to an index from the front.
  static std::size_t axis(std::int64_t value, std::size_t rank) {
    const auto count = static_cast<std::int64_t>(rank);
    if (value < -count || value >= count) give_up();
    return static_cast<std::size_t>(value < 0 ? value + count : value);
  }
  /// Returns the axes that input `index` lists, or the first `count` axes if that input is omitted.
  [[nodiscard]] std::vector<std::size_t> axes(std::size_t index, std::size_t rank, std::size_t count) const;

  [[nodiscard]] std::span<SymbolicTensor> outputs() const { return outputs_; }
  /// Sets an output's shape. Dimensions for which ONNX already inferred a number keep that number.
  void set_shape(Exprs shape, std::size_t output = 0) const;

 private:
  const Node* node_;
  std::span<const SymbolicTensor* const> inputs_;
  std::span<SymbolicTensor> outputs_;
  Sizes* sizes_;
};

/// The elements that a Slice takes along one axis: `count` of them, from `first`, `step` apart.
struct SliceRun {
  Expr first;
  Expr count;
};
SliceRun slice_run(const Expr& size, const Expr& start, const Expr& end, std::int64_t step, const Sizes& sizes);

Expr product(std::span<const Expr> factors);

/// Infers the output shapes of an operator whose output sizes are computed from input sizes or values.
void apply_shape_rule(const RuleContext& context);

/// Infers the output values of an operator that is used in shape computations, such as Shape, Gather or Concat.
void apply_value_rule(const RuleContext& context);

/// Infers the types and shapes after an operator of ONNX Runtime's own, such as GroupQueryAttention.
void apply_runtime_rule(const RuleContext& context);

}  // namespace onnxquant
