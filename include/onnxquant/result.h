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

/// A node with weights that was not quantized.
struct FloatNode {
  std::string name;
  std::string reason;
};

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
  BeforeAfter<std::uint64_t> size_bytes;
  std::optional<BeforeAfter<double>> latency_ms;  ///< Empty without verification.
  std::vector<OutputCloseness> outputs;           ///< Empty without verification.
  std::vector<FloatNode> float_nodes;
  std::vector<std::string> warnings;
};

}  // namespace onnxquant
