#include "quant/blocks/select_matrices.h"

#include "base/error.h"
#include "base/os/system.h"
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
  std::ranges::transform(matrices, formats.begin(),
                         [&](const WeightMatrix& matrix) { return format_for(matrix, format); });
  return formats;
}

std::vector<WeightMatrix> select_matrices(const GraphIndex& index, const Decoder& decoder, const BlockRecipe& recipe,
                                          Plan& plan) {
  std::vector<const Node*> readers;
  for (const Node* node : all_nodes(index.model().graph)) {
    const auto matrix = matrix_of(index, *node);
    std::optional<std::string> reason;
    if (matrix) {
      reason = why_float(index, *node, *matrix, decoder, recipe, plan);
      if (!reason && readers.size() == recipe.early_stop) reason = "after --early-stop";
      if (!reason) readers.push_back(node);
    } else if (reads_other_weight(index, *node)) {
      reason = fmt::format("such a {} has no form in blocks", node->op_type);
    }
    if (reason) plan.float_nodes.push_back({.name = node->name, .reason = std::move(*reason)});
  }
  return find_matrices(index, readers, /*joins_tied=*/true);
}

BlockedMatrix with_readers(const WeightMatrix& matrix, BlockWeight weight) {
  BlockedMatrix blocked{matrix.lookups, std::move(weight)};
  blocked.nodes.insert(blocked.nodes.end(), matrix.matmuls.begin(), matrix.matmuls.end());
  return blocked;
}

}  // namespace onnxquant
