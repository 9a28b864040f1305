// The sizes that a decoder can have whose matrices are quantized in blocks.

#include "model/graph/proto.h"
#include "model/graph/save.h"
#include "model/ops/mixtures.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/emit/emit.h"
#include "search/size/size_budget.h"

namespace onnxquant {
namespace {

// What a sidecar adds for each tensor: its entry in the model, and the padding before a large one.
constexpr std::uint64_t entry_bytes = 160;
constexpr std::uint64_t page_bytes = 4096;

// Each branch of a merged decoder has its own copy of a weight's zero points, and with Q/DQ nodes maybe of its scales.
std::size_t copies_of(const GraphIndex& index, const WeightMatrix& matrix) {
  HashSet<const Graph*> graphs;
  for (const std::string& name : with_readers(matrix, {}).nodes)
    graphs.insert(&index.graph_of(*index.node_named(name)));
  return graphs.size();
}

// Blocks of 16 are left out, since the same bytes gain more as 8 bits. So are those of 256, which save next to nothing.
std::vector<FormatChoice> choices_for(const WeightMatrix& matrix, std::size_t copies, const BlockRecipe& recipe) {
  const bool has_sign = is_signed(recipe.format.type);
  std::vector<FormatChoice> choices;
  for (const ElementType type :
       {has_sign ? ElementType::int4 : ElementType::uint4, has_sign ? ElementType::int8 : ElementType::uint8}) {
    for (const std::size_t size :
         recipe.has_block_size ? std::vector{recipe.format.block_size} : std::vector<std::size_t>{128, 64, 32}) {
      const bool symmetric = recipe.has_symmetry ? recipe.format.symmetric : traits(type).bits == 8;
      const BlockFormat format = recipe.format_for(matrix, {type, size, symmetric});
      // Q/DQ nodes always have zero points.
      const BlockShapes shapes({format.type, format.block_size, format.symmetric && recipe.nbits}, matrix.inputs(),
                               matrix.outputs());
      const std::uint64_t bytes = shapes.bytes(matrix.scale_type());
      choices.push_back({format, bytes + (recipe.smooth ? byte_count(matrix.type, matrix.inputs()) : 0) +
                                     (4 * entry_bytes) + (std::min<std::uint64_t>(bytes >> 20U, 3) * page_bytes)});
      const std::uint64_t values = byte_count(format.type, matrix.inputs() * matrix.outputs());
      const std::uint64_t zero_points =
          entry_bytes + byte_count(format.type, (format.blocks(matrix.inputs()) + 1) * matrix.outputs());
      if (recipe.nbits && copies > 1 && !format.symmetric) choices.back().bytes += copies * zero_points;
      if (!recipe.nbits)
        choices.back().bytes += (copies - 1) * (choices.back().bytes - (values < small_tensor_bytes ? 0 : values));
    }
  }
  return choices;
}

// Returns the size of the result without its matrices, by writing it with stand-ins that have one block each.
std::uint64_t size_of_the_rest(const BlockJob& job) {
  Model model = *job.model;
  Plan plan{.lowerings = {.fusion_barriers = false, .nbits = job.recipe->nbits}};
  for (const WeightMatrix& matrix : job.matrices) {
    BlockWeight weight =
        BlockPacker({ElementType::uint8, 16, !matrix.lookups.empty() && job.recipe->nbits}, 1, 1).finish(matrix.type);
    // This is no float16 number.
    if (!matrix.has_half_scales) weight.scales = convert(Tensor::of({1, 1}, std::vector{0.1F}), matrix.type);
    if (job.recipe->smooth)
      weight.input_factors =
          convert(Tensor::vector(std::vector{static_cast<float>(plan.matrices.size())}), matrix.type);
    plan.matrices.push_back(with_readers(matrix, std::move(weight)));
  }
  // Experts have no choice of format. Their stand-ins have one expert.
  std::uint64_t bytes_of_experts = 0;
  for (const auto& [node, stacks, format] : select_mixtures(GraphIndex(model), *job.recipe)) {
    for (std::size_t at = 0; const WeightMatrix& stack : stacks) {
      bytes_of_experts += BlockShapes(format, stack.inputs(), stack.outputs()).bytes(stack.scale_type()) +
                          (3 * (entry_bytes + page_bytes));
      plan.matrices.push_back({{node}, BlockPacker(format, 1, 1).finish(stack.type), expert_inputs.at(at++)});
    }
  }
  {
    Editor editor(model);
    insert_matrices(editor, plan);
  }
  drop_dead_nodes(model);
  return size_on_disk(model) + bytes_of_experts;
}

}  // namespace

SizeOffers block_offers(const BlockJob& job) {
  SizeOffers offers{.rest = size_of_the_rest(job)};
  const GraphIndex index(*job.model);
  for (const WeightMatrix& matrix : job.matrices)
    offers.choices.push_back(choices_for(matrix, copies_of(index, matrix), *job.recipe));
  return offers;
}

}  // namespace onnxquant
