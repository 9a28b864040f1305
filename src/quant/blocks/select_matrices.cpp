#include "quant/blocks/select_matrices.h"

#include <set>

#include "base/error.h"
#include "base/os/system.h"
#include "model/ops/mixtures.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// With fewer inputs or outputs, a matrix is a gate or a router, which saves little and decides much.
constexpr std::size_t shortest_side = 16;

bool is_finite(const Tensor& stored) {
  constexpr std::size_t at_once = std::size_t{1} << 18U;
  bool finite = true;
  for (std::size_t first = 0; finite && first < stored.size(); first += at_once) {
    std::vector<float> part(std::min(at_once, stored.size() - first));
    read_floats(stored, first, part);
    finite = all_finite(Tensor::vector(std::move(part)));
  }
  release_if_mapped(stored.data());
  return finite;
}

// float16 must hold the scales with room to spare, and they must save more than the nodes that widen them take.
void choose_half_scales(WeightMatrix& matrix, const BlockRecipe& recipe) {
  constexpr std::size_t fewest_weights = 1U << 15U;
  if (!recipe.half_scales || matrix.type != ElementType::float32 || matrix.stored.size() < fewest_weights) return;
  float peak = 0;
  for (const float weight : read_outputs(matrix, matrix.outputs() / 2, std::min<std::size_t>(matrix.outputs() / 2, 16)))
    peak = std::max(peak, std::abs(weight));
  release_if_mapped(matrix.stored.data());
  if (peak > 1e-3F && peak < 64) matrix.narrow_scales = ElementType::float16;
}

// Codes must save more than the list of their scales takes.
void choose_scale_type(WeightMatrix& matrix, const BlockRecipe& recipe) {
  constexpr std::size_t fewest_weights = 1U << 16U;
  choose_half_scales(matrix, recipe);
  if (recipe.has_budget && recipe.nbits && matrix.stored.size() >= fewest_weights)
    matrix.narrow_scales = ElementType::uint8;
}

// Returns the float32 sines and cosines of rotary embeddings. For long contexts they take many megabytes.
std::vector<std::string> rotation_tables(const GraphIndex& index) {
  constexpr float largest = 16;
  std::set<std::string> names;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (!has(*node, Trait::takes_positions) ||
        !(node->op_type == "RotaryEmbedding" || node->integer("do_rotary", 0) != 0))
      continue;
    names.insert(node->inputs.begin(), node->inputs.end());
  }
  std::erase_if(names, [&](const std::string& name) {
    const Tensor* table = index.float_constant(name);
    return !table || table->rank() != 2 || table->size() < smallest_table ||
           !std::ranges::all_of(table->values<float>(), [](float value) { return std::abs(value) <= largest; });
  });
  return {names.begin(), names.end()};
}

std::optional<SelectedMixture> select_mixture(const GraphIndex& index, const Node& node, const BlockRecipe& recipe) {
  const auto first = stacked_experts(index, node, expert_inputs[0]);
  if (!first || !recipe.nbits || recipe.filter.refusal(node)) return std::nullopt;
  SelectedMixture mixture{node.name, {*first, *stacked_experts(index, node, expert_inputs[1])}, recipe.format};
  for (WeightMatrix& stack : mixture.stacks) {
    while (stack.inputs() % mixture.format.block_size != 0) mixture.format.block_size /= 2;
    if (!is_finite(stack.stored)) return std::nullopt;
    choose_half_scales(stack, recipe);
  }
  // A model in 16 bits is meant for a GPU, and WebGPU's kernel takes no zero points.
  mixture.format.symmetric |= is_half(first->type) && !recipe.has_symmetry;
  return mixture.format.is_supported() ? std::optional(std::move(mixture)) : std::nullopt;
}

std::string why_experts_float(const Node& node, const BlockRecipe& recipe) {
  return recipe.filter.refusal(node).value_or(
      recipe.nbits ? "QMoE takes only finite SwiGLU experts whose sizes are multiples of 16"
                   : "experts have no Q/DQ form; add --weight-form nbits");
}

bool reads_other_weight(const GraphIndex& index, const Node& node) {
  const Role role = role_of(node);
  if (role != Role::weighted && role != Role::recurrent && !has(node, Trait::looks_up) && !may_have_other_weights(node))
    return false;
  return std::ranges::any_of(node.inputs, [&](const std::string& name) {
    const Tensor* constant = index.constant(origin_of(index, name));
    return constant && is_floating(constant->type()) && constant->rank() > 1 && constant->size() >= smallest_table;
  });
}

std::optional<std::string> why_float(const GraphIndex& index, const Node& node, const WeightMatrix& matrix,
                                     const Decoder& decoder, const BlockRecipe& recipe, Plan& plan) {
  if (auto refusal = recipe.filter.refusal(node)) return refusal;
  if (!matrix.lookups.empty() && !decoder.holds_ids(index, node.input(1))) return "its table is not one of tokens";
  if (std::min(matrix.inputs(), matrix.outputs()) < shortest_side) return "its weight is too narrow for blocks";
  if (is_finite(matrix.stored)) return std::nullopt;
  std::string cause = fmt::format("its weight '{}' holds NaN or infinity", matrix.name);
  if (!recipe.keep_going)
    fail("node '{}' cannot be quantized: {}.\nLeave it in float with --keep-going or --exclude-nodes.", node.name,
         cause);
  plan.warnings.push_back(fmt::format("Node '{}' stays float: {}.", node.name, cause));
  return cause;
}

}  // namespace

BlockFormat BlockRecipe::format_for(const WeightMatrix& matrix, BlockFormat wanted) const {
  if (matrix.lookups.empty() || wanted.bits() == 8) return wanted;
  // Gather takes no 4-bit values.
  if (!nbits)
    return {is_signed(wanted.type) ? ElementType::int8 : ElementType::uint8, wanted.block_size, wanted.symmetric};
  // ONNX Runtime 1.26 and earlier misread a table whose rows of zero points end in half a byte, and give no error.
  wanted.symmetric |= wanted.blocks(matrix.inputs()) % 2 != 0;
  return wanted;
}

std::vector<BlockFormat> BlockRecipe::formats_for(std::span<const WeightMatrix> matrices) const {
  std::vector<BlockFormat> formats(matrices.size());
  // Beside experts, the other matrices take few bytes, and their errors send tokens to the wrong ones.
  const BlockFormat wide{is_signed(format.type) ? ElementType::int8 : ElementType::uint8, format.block_size,
                         !has_symmetry || format.symmetric};
  std::ranges::transform(matrices, formats.begin(), [&](const WeightMatrix& matrix) {
    return format_for(matrix, matrix.is_beside_experts && format.bits() < 8 ? wide : format);
  });
  return formats;
}

MatrixSelection select_matrices(const GraphIndex& index, const Decoder& decoder, const BlockRecipe& recipe,
                                Plan& plan) {
  MatrixSelection selection;
  std::vector<const Node*> readers;
  const HashSet<const Node*> routers = find_routers(index);
  for (const Node* node : all_nodes(index.model().graph)) {
    const auto matrix = matrix_of(index, *node);
    std::optional<std::string> reason;
    if (routers.contains(node)) {
      reason = "it routes tokens to experts";
    } else if (is_mixture(*node)) {
      if (auto mixture = select_mixture(index, *node, recipe)) {
        selection.mixtures.push_back(std::move(*mixture));
      } else {
        reason = why_experts_float(*node, recipe);
      }
    } else if (matrix) {
      reason = why_float(index, *node, *matrix, decoder, recipe, plan);
      if (!reason && readers.size() == recipe.early_stop) reason = "after --early-stop";
      if (!reason) readers.push_back(node);
    } else if (reads_other_weight(index, *node)) {
      reason = fmt::format("such a {} has no form in blocks", node->op_type);
    }
    if (reason) plan.float_nodes.push_back({.name = node->name, .reason = std::move(*reason)});
  }
  selection.matrices = find_matrices(index, readers, /*joins_tied=*/true);
  std::size_t own_weights = 0;
  std::size_t expert_weights = 0;
  for (const WeightMatrix& matrix : selection.matrices) own_weights += matrix.stored.size();
  for (const SelectedMixture& mixture : selection.mixtures)
    expert_weights += mixture.stacks[0].stored.size() + mixture.stacks[1].stored.size();
  for (WeightMatrix& matrix : selection.matrices) {
    choose_scale_type(matrix, recipe);
    matrix.is_beside_experts = expert_weights > 3 * own_weights;
  }
  if (recipe.has_budget && recipe.nbits) plan.lowerings.half_constants = rotation_tables(index);
  return selection;
}

BlockedMatrix with_readers(const WeightMatrix& matrix, BlockWeight weight) {
  BlockedMatrix blocked{matrix.lookups, std::move(weight)};
  blocked.nodes.insert(blocked.nodes.end(), matrix.matmuls.begin(), matrix.matmuls.end());
  return blocked;
}

}  // namespace onnxquant
