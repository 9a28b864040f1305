#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace onnxquant {

/// How close one output of the quantized model is to the float model's.
struct OutputCloseness {
  std::string name;
  /// For floating-point outputs. Held within ±200: 200 is identical, -200 is another shape or a new NaN or infinity.
  std::optional<double> sqnr_db;
  /// For other outputs, such as labels: the share of equal elements, from 0 to 1.
  std::optional<double> agreement;
};

/// A node with weights that was not quantized, or any node that was kept from float16.
struct FloatNode {
  std::string name;
  std::string reason;
};

/// An input or output that `Options::integer_io` made an integer tensor: real = (code - zero_point) * scale.
struct IntegerPort {
  std::string name;
  std::string type;  ///< Such as `uint8`.
  float scale = 1;
  std::int32_t zero_point = 0;

  bool operator==(const IntegerPort&) const = default;
};

// Other names for the two types above, which the library itself uses.
using OutputAccuracy = OutputCloseness;
using IntegerIo = IntegerPort;

template <typename T>
struct BeforeAfter {
  T before{};
  T after{};
};

/// What a run did.
struct Result {
  std::size_t samples = 0;          ///< Calibration samples.
  std::size_t qdq_nodes = 0;        ///< QuantizeLinear and DequantizeLinear nodes that were inserted.
  std::size_t quantized_nodes = 0;  ///< Nodes whose weights were quantized.
  /// Weighted nodes that ONNX Runtime runs with an integer kernel on this processor. Empty without verification.
  std::optional<std::size_t> integer_nodes;
  BeforeAfter<std::uint64_t> size_bytes;
  std::optional<BeforeAfter<double>> latency_ms;  ///< Empty without verification.
  std::vector<OutputCloseness> outputs;           ///< Empty without verification.
  std::vector<FloatNode> float_nodes;
  std::vector<IntegerPort> integer_ports;
  std::vector<std::string> warnings;
};

}  // namespace onnxquant
