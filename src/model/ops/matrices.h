#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// A stored matrix that MatMuls multiply by, or that Gathers look rows up in. A tied table has readers of both kinds.
/// Its *outputs* are a MatMul's output channels or a table's rows, and each of them has *inputs* weights.
struct WeightMatrix {
  std::string name;  ///< The name of the initializer.
  Tensor stored;     ///< It is float32, float16 or bfloat16.
  bool outputs_first = false;
  ElementType type = ElementType::float32;  ///< The type in which the readers compute.
  std::vector<std::string> matmuls;         ///< The names of the nodes.
  std::vector<std::string> lookups;
  /// How its scales are stored, if not in that type: as float16, or as uint8 codes that stand for them.
  std::optional<ElementType> narrow_scales;
  bool is_beside_experts = false;  ///< Whether most of its model's weights are those of experts.

  [[nodiscard]] ElementType scale_type() const { return narrow_scales.value_or(type); }

  [[nodiscard]] std::size_t outputs() const { return static_cast<std::size_t>(stored.shape()[outputs_first ? 0 : 1]); }
  [[nodiscard]] std::size_t inputs() const { return static_cast<std::size_t>(stored.shape()[outputs_first ? 1 : 0]); }
};

/// Returns the matrix that a MatMul, Gemm or Gather reads, also through Transpose, Identity and Cast nodes. The node is
/// its only listed reader.
std::optional<WeightMatrix> matrix_of(const GraphIndex& index, const Node& node);

/// Whether a node looks up whole rows of a table of two dimensions.
inline bool is_row_lookup(const Node& node, const Tensor& table) {
  return node.is("Gather") && table.rank() == 2 && node.integer("axis", 0) == 0;
}

/// Returns the matrices that `readers` read, each once. With `joins_tied`, a table and a MatMul's weight are one
/// matrix if they have the same values, even if the model stores those twice.
std::vector<WeightMatrix> find_matrices(const GraphIndex& index, std::span<const Node* const> readers, bool joins_tied);

/// Returns the weights of `count` outputs from `first` on, with a row for each input.
std::vector<float> read_outputs(const WeightMatrix& matrix, std::size_t first, std::size_t count);

/// Returns the tensor that `name` is a reshaped, cast or copied form of, or else `name`.
std::string origin_of(const GraphIndex& index, std::string name);

}  // namespace onnxquant
