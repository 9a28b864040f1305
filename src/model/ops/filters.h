#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// The weight of a Conv, ConvTranspose, Gemm or MatMul, viewed as a bank of filters. The `taps` kernel values that
/// connect one input channel to one output channel are contiguous in memory.
struct Filters {
  const Tensor* weight = nullptr;
  std::size_t groups = 1;
  std::size_t outputs = 0;  ///< The output channels of one group. `inputs` counts its input channels.
  std::size_t inputs = 0;
  std::size_t taps = 1;
  bool outputs_first = true;  ///< Whether the weight's first axis is that of the output channels.
  /// The number of axes after the channel axis in the node's input and output.
  std::size_t trailing_axes = 0;

  [[nodiscard]] std::size_t all_outputs() const { return groups * outputs; }
  [[nodiscard]] std::size_t all_inputs() const { return groups * inputs; }

  /// Calls `visit(output channel, input channel, position of the first tap)` for each filter, in memory order.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    const std::size_t rows = outputs_first ? outputs : inputs;
    const std::size_t columns = outputs_first ? inputs : outputs;
    for (std::size_t row = 0; row < groups * rows; ++row) {
      const std::size_t first = row / rows * columns;
      const std::size_t start = row * columns * taps;
      if (outputs_first) {
        for (std::size_t column = 0; column < columns; ++column) visit(row, first + column, start + (column * taps));
      } else {
        for (std::size_t column = 0; column < columns; ++column) visit(first + column, row, start + (column * taps));
      }
    }
  }
};

/// Returns the node's weight if it multiplies its first input by a constant float32 matrix or filter bank.
std::optional<Filters> filters_of(const GraphIndex& index, const Node& node);

/// Returns the node and input that hold a weighted node's bias: its own third input, which may be absent, or the
/// constant of the Add after a MatMul. Returns nullopt if the node has no plain bias and cannot be given one.
std::optional<Use> bias_of(const GraphIndex& index, const Node& node);

/// Describes how a convolution's window moves along one axis.
struct Sweep {
  std::int64_t size;
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t first = 0;
  std::int64_t positions = 0;
};

/// Returns a sweep for each axis of `kernel`, over an input of this shape.
std::vector<Sweep> sweeps_of(const Node& node, const Shape& kernel, const Shape& shape);

}  // namespace onnxquant
