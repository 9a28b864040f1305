#pragma once

#include <stdexcept>

#include "model/shapes/symbolic_tensor.h"

// What symbolic inference adds to ONNX's own functions, which only pass symbols through. The rules read the forms
// of opset 13 and later.
namespace onnxquant {

/// A node's inputs as a rule reads them. Asking for something unknown throws `std::range_error`, which ends the rule
/// and keeps what ONNX inferred; so a rule reads like the operator's definition.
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
  /// The values of a vector that gives a shape; fresh symbols where only its length is known.
  [[nodiscard]] Exprs values_or_fresh(std::size_t index) const;

  /// A possibly negative axis, counted from the front.
  static std::size_t axis(std::int64_t value, std::size_t rank) {
    const auto count = static_cast<std::int64_t>(rank);
    if (value < -count || value >= count) give_up();
    return static_cast<std::size_t>(value < 0 ? value + count : value);
  }
  /// The axes in input `index`; where that is omitted, the first `count`.
  [[nodiscard]] std::vector<std::size_t> axes(std::size_t index, std::size_t rank, std::size_t count) const;

  [[nodiscard]] std::span<SymbolicTensor> outputs() const { return outputs_; }
  /// Sizes that ONNX found to be numbers are kept.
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

/// For the operators whose output sizes are computed from input sizes or values.
void apply_shape_rule(const RuleContext& context);

/// For the operators that shapes are computed with.
void apply_value_rule(const RuleContext& context);

}  // namespace onnxquant
