#include "quant/emit/emit.h"

#include "model/graph/check.h"
#include "model/ops/operators.h"
#include "model/ops/quantizes.h"
#include "model/ops/weights.h"
#include "model/passes/passes.h"
#include "quant/lowering/lowering.h"
#include "quant/lowering/nbits.h"
#include "quant/plan/plan_file.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

std::int64_t opset_needed(const Model& model, const Plan& plan) {
  if (!plan.matrices.empty()) return plan.lowerings.nbits ? 0 : 21;
  const auto index = plan.folded_weights.empty() ? nullptr : std::make_unique<GraphIndex>(model);
  std::int64_t opset = 0;
  const HashSet<std::string> folded(plan.folded_weights.begin(), plan.folded_weights.end());
  for (const Quantizer& quantizer : plan.quantizers) {
    const auto needs_no_dequantizer = [&](const Site& site) {
      return folded.contains(site.node) && index->constant(site.tensor) && can_be_folded(quantizer);
    };
    if (!quantizer.enabled || std::ranges::all_of(quantizer.sites, needs_no_dequantizer)) continue;
    if (traits(quantizer.format.type).bits != 8 || quantizer.block_size > 0) return 21;
    if (is_floating(quantizer.format.type) || plan.lowerings.float16) opset = 19;
  }
  return opset;
}

std::size_t count_qdq(const Model& model) {
  return static_cast<std::size_t>(std::ranges::count_if(all_nodes(model.graph), [](const Node* node) {
    return node->is("QuantizeLinear") || node->is("DequantizeLinear");
  }));
}

bool has_float16_tensor(const Model& model) {
  const auto casts = [](const Node* node) {
    return node->is("Cast") && node->integer("to", 0) == static_cast<std::int64_t>(ElementType::float16);
  };
  bool found = std::ranges::any_of(all_nodes(model.graph), casts);
  for_each_graph(model.graph, [&](const Graph& graph) {
    for (const Initializer& stored : graph.initializers) found |= stored.tensor.type() == ElementType::float16;
    for (const ValueInfo& input : graph.inputs) found |= input.type.element == ElementType::float16;
  });
  return found;
}

// Returns the name of a large constant, such as a table of positions, that the node reads in float.
const std::string* large_float_constant(const GraphIndex& index, const SiteMap& sites, const Node& node) {
  constexpr std::size_t large = 16'384;
  // A weight that these read is accounted for where their result goes.
  if (has(node, Trait::converts | Trait::integer_kernel) || node.is("Transpose") || node.is("Identity") ||
      role_of(node) == Role::reads_shape)
    return nullptr;
  for (std::size_t input = 0; input < node.inputs.size(); ++input) {
    const Tensor* constant = index.constant(node.input(input));
    if (constant && is_floating(constant->type()) && constant->size() >= large && !sites.at_input(node, input))
      return &node.inputs[input];
  }
  return nullptr;
}

// Counts the quantized nodes and lists the float ones. It trusts the quantizers, as an edited plan's list may be stale.
void account_for_nodes(const GraphIndex& index, const Plan& plan, Emission& emission) {
  const SiteMap sites(plan);
  HashSet<std::string> in_blocks;
  for (const BlockedMatrix& matrix : plan.matrices) in_blocks.insert(matrix.nodes.begin(), matrix.nodes.end());
  HashMap<std::string, std::string> reasons;
  for (const Quantizer& quantizer : plan.quantizers) {
    for (const Site& site : quantizer.sites) {
      if (!quantizer.enabled && index.constant(site.tensor)) reasons[site.node] = "disabled in the plan";
    }
  }
  for (const FloatNode& node : plan.float_nodes) reasons[node.name] = node.reason;
  const HashSet<std::string> folded(plan.folded_weights.begin(), plan.folded_weights.end());
  const auto& half = plan.lowerings.float16;
  HashSet<std::string> float32_nodes;
  if (half) float32_nodes.insert(half->float32_nodes.begin(), half->float32_nodes.end());

  for (const Node* node : all_nodes(index.model().graph)) {
    const auto layout = weight_layout(index, *node);
    const auto reason = reasons.find(node->name);
    const bool is_halved = layout && half && plan.quantizers.empty() && !float32_nodes.contains(node->name);
    if (in_blocks.contains(node->name) || (layout && (is_halved || sites.at_input(*node, layout->weight)))) {
      ++emission.quantized_nodes;
      // Rescue lists the nodes that it has made compute in float, although their weights are quantized.
      if (reason != reasons.end() && folded.contains(node->name))
        emission.float_nodes.push_back({.name = node->name, .reason = reason->second});
    } else if (reason != reasons.end()) {
      emission.float_nodes.push_back({.name = node->name, .reason = reason->second});
    } else if (layout && layout->activation) {
      emission.float_nodes.push_back({.name = node->name, .reason = "not in the plan"});
    } else if (const std::string* name = half ? nullptr : large_float_constant(index, sites, *node)) {
      emission.float_nodes.push_back(
          {.name = node->name,
           .reason = fmt::format("its constant '{}' takes {}, and {} has no quantized form", *name,
                                 byte_size(index.constant(*name)->data().size()), node->op_type)});
    }
  }
}

// Whether the plan leaves the inside of a spelled-out Gelu unquantized, for a target that needs it as one node.
bool fuses_gelu(const Model& model, const Plan& plan) {
  if (!traits(plan.target).needs_whole_gelu || plan.quantizers.empty()) return false;
  const SiteMap sites(plan);
  return std::ranges::any_of(find_gelus(GraphIndex(model)), [&](const std::vector<const Node*>& nodes) {
    return !sites.at_producer(nodes.front()->output(0)) && sites.at_producer(nodes.back()->output(0));
  });
}

void lower(Editor& editor, const Lowerings& lowerings, const TargetTraits& target) {
  if (target.needs_whole_gelu) fuse_gelu(editor);
  if (target.lacks_batch_norm) batch_norms_as_convs(editor);
  if (target.has_slow_hard_sigmoid) spell_out_hard_sigmoid(editor);
  if (target.is_read_by_opencv) split_gemm_biases(editor);
  if (target.is_read_by_openvino) protect_maxima(editor);
  split_blocked_gemms(editor);
  if (lowerings.nbits) use_nbits(editor);
  if (lowerings.pad_channels) pad_input_channels(editor);
  if (lowerings.dynamic) quantize_inputs_at_run_time(editor);
  if (lowerings.gemm_float8) use_gemm_float8(editor, *lowerings.gemm_float8);
  if (lowerings.fused_operators) {
    fuse_attention(editor);
    use_gelu_operators(editor);
    add_biases_in_kernels(editor);
  }
  // A model without integer activations may well run on a GPU, where the fused norm is the faster one.
  if (lowerings.sums_residuals && (lowerings.fused_operators || quantizes_activations(editor.model())))
    sum_residuals(editor);
  if (lowerings.fusion_barriers) {
    protect_float_nodes(editor, target.restores_weights);
    protect_float8(editor);
    protect_outer_weights(editor);
    keep_matmuls_fusable(editor);
  }
  if (lowerings.float_forms) use_fast_float_forms(editor);
}

}  // namespace

Emission emit(Model model, const Plan& plan, std::size_t threads) {
  const Lowerings& lowerings = plan.lowerings;
  if (const std::int64_t opset = std::max(opset_needed(model, plan), fuses_gelu(model, plan) ? gelu_opset : 0);
      opset > 0) {
    raise_opset(model, opset);
    model.ir_version = std::max(model.ir_version, lowest_ir_version(opset));
  }
  Emission emission{.outputs = output_traits(model)};
  std::optional<Editor> editor(model);
  validate_plan(*editor, plan);
  account_for_nodes(*editor, plan, emission);
  emission.quantized_nodes += store_trained_weights(*editor);
  const std::size_t qdq_before = count_qdq(model);
  insert_qdq(*editor, plan, shift_biases(*editor, plan), threads);
  insert_matrices(*editor, plan);
  if (lowerings.float16) {
    editor.reset();
    drop_dead_nodes(model);
    (lowerings.float16->storage_only ? store_in_float16 : compute_in_float16)(model, *lowerings.float16);
    emission.has_float16 = has_float16_tensor(model);
    editor.emplace(model);
  }
  scale_rows(*editor, plan.row_scaled, traits(plan.target).defaults.signed_activations);
  lower(*editor, lowerings, traits(plan.target));
  editor.reset();
  if (lowerings.integer_io) emission.integer_io = use_integer_io(model);
  if (lowerings.nbits && !lowerings.integer_compute) set_integer_compute(model, false);
  drop_dead_nodes(model);
  halve_constants(model, lowerings.half_constants);
  use_int8_cache(model, lowerings.cache_scales);
  if (traits(plan.target).restores_weights) store_once(model);
  if (!plan.folded_weights.empty()) {
    fold_from_int8(model);
    cast_weights_twice(model);
  }
  if (traits(plan.target).is_read_by_opencv) protect_from_opencv(model);
  if (lowerings.nbits) fit_nbits_to_subgraphs(model);
  emission.qdq_nodes = std::max(count_qdq(model), qdq_before) - qdq_before;
  if (emission.qdq_nodes > 0) fit_newer_opset(model);
  record_rescalings(model, plan.rescalings);
  emission.model = std::move(model);
  return emission;
}

}  // namespace onnxquant
