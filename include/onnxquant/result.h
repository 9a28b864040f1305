#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace onnxquant {

/// The accuracy of one output of the quantized model, measured against the float model. Neither figure is set if the
/// float model's output was empty, or had no finite value, on all samples.
struct OutputAccuracy {
  std::string name;
  /// The signal-to-quantization-noise ratio (SQNR) of a floating-point output, clamped to ±200 dB. 200 means identical
  /// values, and -200 means a different shape or a new NaN or infinity.
  std::optional<double> sqnr_db;
  /// The fraction of equal elements, from 0 to 1, for an output that is not floating-point, such as labels.
  std::optional<double> agreement;
};

/// A node with weights that was not quantized or that rescue made compute in float, or any node that was left out of
/// the conversion to float16.
struct FloatNode {
  std::string name;
  std::string reason;
};

/// A graph input or output that `Options::integer_io` turned into an integer tensor.
/// real value = (quantized value - zero_point) * scale
struct IntegerIo {
  std::string name;
  std::string type;  ///< The element type, such as `uint8`.
  float scale = 1;
  std::int32_t zero_point = 0;

  bool operator==(const IntegerIo&) const = default;
};

template <typename T>
struct BeforeAfter {
  T before{};
  T after{};
};

/// A summary of one call of `quantize`.
struct Result {
  std::size_t samples = 0;          ///< The number of calibration samples.
  std::size_t qdq_nodes = 0;        ///< The number of QuantizeLinear and DequantizeLinear nodes that were inserted.
  std::size_t quantized_nodes = 0;  ///< The number of nodes whose weights were quantized.
  /// How many nodes with weights ONNX Runtime runs with an integer kernel on this CPU. Empty without verification.
  std::optional<std::size_t> integer_nodes;
  BeforeAfter<std::uint64_t> size_bytes;
  std::optional<BeforeAfter<double>> latency_ms;  ///< Empty without verification.
  std::vector<OutputAccuracy> outputs;            ///< Empty without verification.
  std::vector<FloatNode> float_nodes;
  std::vector<IntegerIo> integer_ports;
  std::vector<std::string> warnings;
};

}  // namespace onnxquant
