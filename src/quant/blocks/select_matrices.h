#pragma once

#include "model/ops/matrices.h"
#include "model/passes/decoder.h"
#include "quant/placement/node_filter.h"
#include "quant/plan/plan.h"

namespace onnxquant {

/// The user's options for a language model whose weights are quantized in blocks.
struct BlockRecipe {
  BlockFormat format;
  Target target = Target::cpu;
  bool nbits = true;
  bool half_scales = false;  ///< Whether a float32 model may store its scales as float16.
  bool gptq = false;
  bool smooth = false;
  /// With a size budget, each byte counts for more than the time of the run. Scales are then stored as codes, tables of
  /// rotations as float16, and each matrix makes up for the error of those before it; see follow_float.h.
  bool has_budget = false;
  std::optional<bool> integer_compute;  ///< If it is empty, the check decides.
  // What the user has chosen, and a size budget must keep.
  bool has_block_size = false;
  bool has_symmetry = false;
  NodeFilter filter;
  std::optional<std::size_t> early_stop;
  bool keep_going = false;

  /// Returns a plan with the lowerings, and no matrices yet.
  [[nodiscard]] Plan empty_plan() const {
    return {.target = target,
            .lowerings = {.fusion_barriers = false, .nbits = nbits, .integer_compute = integer_compute != false}};
  }
  /// Returns what `wanted` becomes for a matrix, since runtimes cannot read a table in every format.
  [[nodiscard]] BlockFormat format_for(const WeightMatrix& matrix, BlockFormat wanted) const;
  /// Returns what `format` becomes for each matrix.
  [[nodiscard]] std::vector<BlockFormat> formats_for(std::span<const WeightMatrix> matrices) const;
};

/// A mixture of experts to quantize, with its two `stacked_experts`. QMoE has one format for both.
struct SelectedMixture {
  std::string node;
  std::array<WeightMatrix, 2> stacks;
  BlockFormat format;
};

struct MatrixSelection {
  std::vector<WeightMatrix> matrices;
  std::vector<SelectedMixture> mixtures;
};

/// Returns what is to be quantized in a normalized decoder. The other nodes with weights are added to the plan's
/// float nodes, each with the reason.
MatrixSelection select_matrices(const GraphIndex& index, const Decoder& decoder, const BlockRecipe& recipe, Plan& plan);

/// Pairs a quantized weight with the readers of its matrix.
BlockedMatrix with_readers(const WeightMatrix& matrix, BlockWeight weight);

}  // namespace onnxquant
