#pragma once

#include "model/graph/index.h"

// A model of the time that ONNX Runtime's CPU kernels take on one thread. It reads no clock and does not ask which CPU
// it is on, so a plan that goes by it is the same on every machine.
namespace onnxquant {

/// The estimated nanoseconds of some work, in float and in 8-bit integers, on each of two kinds of x86 CPU.
class KernelTimes {
 public:
  /// Adds a node that reads and writes so many values. One that only moves or clamps them costs the same either way.
  void add_node(const GraphIndex& index, const Node& node, double input_values, double output_values);
  /// Adds the conversion of a tensor to or from integers, which the float model does not need.
  void add_conversion(double values);

  /// Whether integers are clearly faster on both kinds of CPU.
  [[nodiscard]] bool favours_integers() const;
  [[nodiscard]] double float_nanoseconds() const { return floats_[0]; }

 private:
  std::array<double, 2> floats_{};
  std::array<double, 2> integers_{};
};

}  // namespace onnxquant
