#pragma once

#include "model/graph/editor.h"
#include "model/ops/operators.h"
#include "quant/formats/block_weight.h"

// ONNX Runtime's own operators for weights in blocks: MatMulNBits, GatherBlockQuantized and QMoE.

namespace onnxquant {

/// Stores a `BlockWeight` once, and makes nodes read it. Its input factors and its front are left to the caller.
class NbitsWeight {
 public:
  /// The names of the new initializers start with `stem`.
  NbitsWeight(Editor& editor, const Graph& graph, const std::string& stem, const BlockWeight& weight);

  /// Replaces a Gather, a MatMul, or a Gemm that `reduce_to_matmul` has seen.
  void replace_reader(const Node& node) const {
    if (has(node, Trait::looks_up)) return replace_lookup(node);
    replace_matmul(node);
  }

 private:
  void replace_matmul(const Node& matmul) const;
  void replace_lookup(const Node& gather) const;
  [[nodiscard]] Node successor_of(const Node& node, std::string op_type, std::string first, std::string second) const;

  Editor* editor_;
  const BlockWeight* weight_;
  std::string values_;
  std::string unpacked_values_;  // It is what a MatMulNBits reads.
  std::string scales_;
  std::string zero_points_;
};

/// Replaces a mixture of experts by a QMoE with these two `stacked_experts`.
void replace_mixture(Editor& editor, const Node& mixture, const BlockWeight& first, const BlockWeight& second);

/// Turns each MatMul whose weight is dequantized in blocks into a MatMulNBits.
void use_nbits(Editor& editor);

/// Says for each 4-bit MatMulNBits whether it may round its input to 8 bits. Returns whether the model has any.
bool set_integer_compute(Model& model, bool is_allowed);

/// In a subgraph, ONNX Runtime's integer kernel for MatMulNBits gives wrong results without an error: in float16, and
/// in older releases if the zero points belong to an enclosing graph. So the former multiply in float, and the latter
/// get zero points of their own.
void fit_nbits_to_subgraphs(Model& model);

/// Returns the weight of a MatMulNBits or GatherBlockQuantized, or nullopt if it has a layout that we do not write.
std::optional<BlockWeight> nbits_weight_of(const GraphIndex& index, const Node& node);

}  // namespace onnxquant
