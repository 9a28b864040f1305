// The sizes that a decoder can have whose matrices are quantized in blocks.

#include "model/graph/proto.h"
#include "model/graph/save.h"
#include "model/ops/mixtures.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/emit/emit.h"
#include "quant/lowering/lowering.h"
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

// Returns the numbers of frequent tokens that can get 8 bits, if the matrix has an output for each token.
std::vector<std::size_t> wide_output_counts(const WeightMatrix& matrix, const BlockJob& job) {
  constexpr std::size_t fewest = 256;
  std::vector<std::size_t> counts;
  if (!job.recipe->has_budget || !job.recipe->nbits || matrix.outputs() != job.decoder->vocabulary) return counts;
  for (std::size_t count = fewest; 2 * count <= matrix.outputs(); count *= 2) counts.push_back(count);
  return counts;
}

// Returns the widths that a matrix can have in blocks of this size, from the narrowest on.
std::vector<ElementType> types_to_offer(const WeightMatrix& matrix, std::size_t block_size, const BlockRecipe& recipe) {
  using enum ElementType;
  auto types = is_signed(recipe.format.type) ? std::vector{int2, int4, int8} : std::vector{uint2, uint4, uint8};
  const bool has_fast_kernel = recipe.nbits && recipe.integer_compute != false && matrix.lookups.empty() &&
                               matrix.type == float32 && block_size >= 32 && block_size <= 128;
  if (!recipe.has_budget || !has_fast_kernel) types.erase(types.begin());
  return types;
}

// Returns the formats that a matrix can have, with the finest last. Blocks of 16 are taken only on request, since
// the CPU decodes them a third more slowly.
std::vector<BlockFormat> formats_to_offer(const WeightMatrix& matrix, const BlockJob& job) {
  const BlockRecipe& recipe = *job.recipe;
  const auto sizes =
      recipe.has_block_size ? std::vector{recipe.format.block_size} : std::vector<std::size_t>{256, 128, 64, 32};
  std::vector<BlockFormat> formats;
  for (const std::size_t size : sizes) {
    for (const ElementType type : types_to_offer(matrix, size, recipe)) {
      const bool symmetric = recipe.has_symmetry ? recipe.format.symmetric : traits(type).bits == 8;
      BlockFormat format = recipe.format_for(matrix, {type, size, symmetric});
      formats.push_back(format);
      if (format.bits() != 4) continue;
      for (const std::size_t count : wide_output_counts(matrix, job)) {
        format.wide_outputs = count;
        formats.push_back(format);
      }
    }
  }
  return formats;
}

std::uint64_t bytes_of_outputs(std::size_t outputs, const BlockFormat& format, const WeightMatrix& matrix,
                               std::size_t copies, const BlockRecipe& recipe) {
  // Q/DQ nodes always have zero points.
  const BlockShapes shapes({format.type, format.block_size, format.symmetric && recipe.nbits}, matrix.inputs(),
                           outputs);
  std::uint64_t bytes = shapes.bytes(matrix.scale_type());
  bytes += (4 * entry_bytes) + (std::min<std::uint64_t>(bytes >> 20U, 3) * page_bytes);
  if (recipe.smooth) bytes += byte_count(matrix.type, matrix.inputs());
  if (matrix.scale_type() == ElementType::uint8) bytes += entry_bytes + byte_count(matrix.type, scale_codes);
  if (!recipe.nbits) {
    const std::uint64_t values = byte_count(format.type, matrix.inputs() * outputs);
    return bytes + ((copies - 1) * (bytes - (values < small_tensor_bytes ? 0 : values)));
  }
  const std::uint64_t zero_points = byte_count(format.type, (format.blocks(matrix.inputs()) + 3) * outputs);
  return bytes + (copies > 1 && !format.symmetric ? copies * (entry_bytes + zero_points) : 0);
}

std::uint64_t bytes_in(const BlockFormat& format, const WeightMatrix& matrix, std::size_t copies,
                       const BlockRecipe& recipe) {
  // The nodes that join the two parts take less than this, for each reader.
  constexpr std::uint64_t joint_bytes = 12'288;
  const std::size_t wide = format.wide_outputs;
  const std::uint64_t bytes = bytes_of_outputs(matrix.outputs() - wide, format, matrix, copies, recipe);
  if (wide == 0) return bytes;
  return bytes + bytes_of_outputs(wide, format.wide_part(), matrix, copies, recipe) +
         ((matrix.matmuls.size() + matrix.lookups.size()) * joint_bytes);
}

// QMoE has one format for all experts of a layer, and only its width varies.
std::vector<FormatChoice> choices_of_experts(const SelectedMixture& mixture, const BlockRecipe& recipe) {
  std::vector<FormatChoice> choices;
  for (const ElementType type : types_to_offer(mixture.stacks[0], mixture.format.block_size, recipe)) {
    BlockFormat format{type, mixture.format.block_size, mixture.format.symmetric};
    format.symmetric |= format.bits() == 8 && !recipe.has_symmetry;
    FormatChoice& choice = choices.emplace_back(format);
    for (const WeightMatrix& stack : mixture.stacks)
      choice.bytes += BlockShapes(format, stack.inputs(), stack.outputs()).bytes(stack.scale_type()) +
                      (3 * (entry_bytes + page_bytes));
  }
  return choices;
}

// Returns the size of the result without its matrices, by writing it with stand-ins that have one block each.
std::uint64_t size_of_the_rest(const BlockJob& job, const Lowerings& lowerings) {
  Model model = *job.model;
  Plan plan{.lowerings = lowerings};
  for (const WeightMatrix& matrix : job.matrices) {
    BlockWeight weight =
        BlockPacker({ElementType::uint8, 16, !matrix.lookups.empty() && job.recipe->nbits}, 1, 1).finish(matrix.type);
    // This is no float16 number.
    if (!matrix.narrow_scales) weight.scales = convert(Tensor::of({1, 1}, std::vector{0.1F}), matrix.type);
    weight.has_coded_scales = matrix.scale_type() == ElementType::uint8;
    if (job.recipe->smooth)
      weight.input_factors =
          convert(Tensor::vector(std::vector{static_cast<float>(plan.matrices.size())}), matrix.type);
    plan.matrices.push_back(with_readers(matrix, std::move(weight)));
  }
  // The stand-ins of experts have one expert.
  for (const auto& [node, stacks, format] : job.mixtures) {
    for (std::size_t at = 0; const WeightMatrix& stack : stacks)
      plan.matrices.push_back({{node}, BlockPacker(format, 1, 1).finish(stack.type), expert_inputs.at(at++)});
  }
  {
    Editor editor(model);
    insert_matrices(editor, plan);
  }
  drop_dead_nodes(model);
  halve_constants(model, lowerings.half_constants);
  use_int8_cache(model, lowerings.cache_scales);
  return size_on_disk(model);
}

}  // namespace

SizeOffers block_offers(const BlockJob& job, const Lowerings& lowerings) {
  SizeOffers offers{.rest = size_of_the_rest(job, lowerings)};
  const GraphIndex index(*job.model);
  for (const WeightMatrix& matrix : job.matrices) {
    const std::size_t copies = copies_of(index, matrix);
    std::vector<FormatChoice>& choices = offers.choices.emplace_back();
    for (const BlockFormat& format : formats_to_offer(matrix, job))
      choices.push_back({format, bytes_in(format, matrix, copies, *job.recipe)});
  }
  for (const SelectedMixture& mixture : job.mixtures)
    offers.choices.push_back(choices_of_experts(mixture, *job.recipe));
  return offers;
}

}  // namespace onnxquant
