#include <cmath>

#include "model/ops/attention.h"
#include "model/ops/filters.h"
#include "model/ops/matrices.h"
#include "model/ops/mixtures.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/passes/decoder.h"
#include "model/tensor/convert.h"
#include "quant/formats/quantize_tensor.h"
#include "quant/placement/row_scales.h"
#include "quant/plan/plan_file.h"

namespace onnxquant {
namespace {

void validate_numbers(const Quantizer& quantizer) {
  const Format& format = quantizer.format;
  if (!is_quantized_type(format.type)) fail("{} is not a type to quantize to.", name_of(format.type));
  const Format whole = make_format(format.type, /*symmetric=*/false);
  if (quantizer.block_size > 0 && !quantizer.axis) fail("it has a block size, so it needs an axis.");
  if (format.low >= format.high || format.low < whole.low || format.high > whole.high) {
    fail("the quantized values {} to {} do not fit {}.", format.low, format.high, name_of(format.type));
  }
  if (!quantizer.axis && quantizer.encodings.size() != 1) fail("it has no axis, so it needs exactly one scale.");
  for (const auto [scale, zero_point] : quantizer.encodings) {
    if (!std::isnormal(scale) || scale < 0) fail("the scale {} is not a positive float32.", scale);
    if (zero_point < whole.low || zero_point > whole.high || (is_floating(format.type) && zero_point != 0)) {
      fail("the zero point {} does not fit {}.", zero_point, name_of(format.type));
    }
  }
}

void validate_site(const GraphIndex& index, const Quantizer& quantizer, const Site& site) {
  if (!index.graph_of(site.tensor)) {
    fail("the prepared model has no tensor '{}'. Prepare it with the flags that the plan was made with.", site.tensor);
  }
  const ElementType type = index.type(site.tensor).element;
  if (type != ElementType::float32 && type != ElementType::undefined)
    fail("'{}' is {}, not float32.", site.tensor, name_of(type));

  const Node* node = index.node_named(site.node);
  const bool is_input = index.graph_of(site.tensor) == &index.model().graph && !index.constant(site.tensor);
  if (site.node.empty() && !index.producer(site.tensor) && !is_input)
    fail("no node writes '{}', so its site must name a reader.", site.tensor);
  if (!site.node.empty() && (!node || node->input(site.input) != site.tensor)) {
    fail("'{}' is not input {} of a node '{}'.", site.tensor, site.input, site.node);
  }
  const Tensor* constant = index.constant(site.tensor);
  if (constant && !all_finite(*constant)) fail("'{}' holds NaN or infinity.", site.tensor);
  const ElementType stored = quantizer.format.type;
  // A table in blocks is dequantized before its lookup, like any other weight.
  const bool is_in_blocks =
      constant && quantizer.block_size > 0 && quantizer.axis == 1U && is_row_lookup(*node, *constant);
  const bool is_table = constant && has(*node, Trait::looks_up) && !is_in_blocks;
  if ((traits(stored).bits == 4 && (!constant || is_table)) || (is_floating(stored) && is_table))
    fail("'{}' cannot be {}.", site.tensor, name_of(stored));
  if (!quantizer.axis) return;
  const Tensor* first = index.constant(quantizer.sites.front().tensor);
  if (!constant || !first || first->shape() != constant->shape())
    fail("only weights of one shape can have an axis, and '{}' is none.", site.tensor);
  const auto table = is_table ? weight_layout(index, *node) : std::nullopt;
  const bool by_row = quantizer.axis == 0U && constant->rank() == 2 && node->integer("axis", 0) == 0;
  if (is_table && (!table || quantizer.block_size > 0 || (quantizer.axis != table->channel_axis && !by_row)))
    fail("the table '{}' can only have a scale for each column, for each row, or for each block of a row.",
         site.tensor);
  if (*quantizer.axis >= constant->rank() ||
      quantizer.encodings.size() !=
          element_count(parameter_shape(constant->shape(), quantizer.axis, quantizer.block_size))) {
    fail("{} scales do not fit axis {} of '{}' {}.", quantizer.encodings.size(), *quantizer.axis, site.tensor,
         to_string(constant->shape()));
  }
}

void validate_bias(const GraphIndex& index, const Plan& plan, const SiteMap& sites, const std::string& name) {
  const Node* node = index.node_named(name);
  if (!node || !takes_integer_bias(index, *node, std::nullopt) || !all_finite(*index.constant(node->input(2)))) {
    fail("'{}' is no node with a finite constant bias. Prepare the model with the flags that the plan was made with.",
         name);
  }
  if (const auto position = sites.at_input(*node, 1)) {
    const Quantizer& weight = plan.quantizers[*position];
    if (weight.block_size > 0 || !takes_integer_bias(index, *node, weight.axis)) {
      fail("node '{}' has an integer bias, so its weight's scales must go by its output channels.", name);
    }
  }
  if (sites.at_input(*node, 2)) fail("the bias of node '{}' is quantized twice.", name);
}

void validate_float16(const GraphIndex& index, const Float16Plan& plan) {
  for (const std::string& name : plan.float32_nodes) {
    if (!index.node_named(name)) fail("'float32_nodes' names '{}', which the prepared model does not have.", name);
  }
  const Graph& graph = index.model().graph;
  for (const std::string& name : plan.io_tensors) {
    const bool is_input = std::ranges::count(graph.inputs, name, &ValueInfo::name) > 0;
    const bool is_result = std::ranges::count(graph.outputs, name, &ValueInfo::name) > 0 && index.producer(name);
    if (index.type(name).element != ElementType::float32 || (!is_result && (!is_input || index.is_output(name)))) {
      fail("'ports' names '{}', which is no float32 input or computed output.", name);
    }
  }
}

void validate_lowerings(const GraphIndex& index, const Lowerings& lowerings) {
  if (lowerings.gemm_float8 > 3U) fail("'gemm_float8' must be from 0 to 3.");
  if (lowerings.float16) validate_float16(index, *lowerings.float16);
  for (const std::string& name : lowerings.half_constants) {
    if (!index.float_constant(name)) fail("'half_constants' names '{}', which is no float32 constant.", name);
  }
  if (lowerings.cache_scales.empty()) return;
  const std::optional<Decoder> decoder = find_decoder(index.model());
  const std::vector<const Node*> attentions = find_cached_attentions(index);
  for (const auto& [name, scales] : lowerings.cache_scales) {
    const Node* node = index.node_named(name);
    if (!decoder || std::ranges::count(attentions, node) == 0)
      fail("'kv_cache' names '{}', which is no attention with a cache.", name);
    const std::size_t channels = cached_heads(*node) * decoder->head_size_of(node->input(past_input));
    for (const std::vector<float>& part : scales) {
      const bool are_positive =
          std::ranges::all_of(part, [](float scale) { return std::isfinite(scale) && scale > 0; });
      if (part.size() != channels || !are_positive)
        fail("the cache of '{}' needs a positive scale for each channel of its keys and of its values.", name);
    }
  }
}

void validate_matrices(const GraphIndex& index, const Plan& plan) {
  if (!plan.matrices.empty() && (!plan.quantizers.empty() || plan.lowerings.float16))
    fail("'matrices' cannot go with 'quantizers' or 'float16'.");
  std::set<std::pair<std::string, std::size_t>> seen;
  for (const auto& [nodes, weight, expert_input] : plan.matrices) {
    if (nodes.empty()) fail("a matrix has no node.");
    for (const std::string& name : nodes) {
      const Node* node = index.node_named(name);
      std::optional<WeightMatrix> matrix;
      if (node) matrix = expert_input == 0 ? matrix_of(index, *node) : stacked_experts(index, *node, expert_input);
      if (!matrix || matrix->inputs() != weight.inputs ||
          matrix->outputs() != weight.format.wide_outputs + weight.outputs || matrix->type != weight.scales.type()) {
        fail("'{}' is no node that reads a {} matrix of {} inputs and {} outputs.", name, name_of(weight.scales.type()),
             weight.inputs, weight.outputs);
      }
      if (!seen.emplace(name, expert_input).second) fail("the node '{}' has two matrices.", name);
      const auto is_partner = [&](const BlockedMatrix& other) {
        return other.nodes == nodes && other.weight.format == weight.format;
      };
      if (expert_input != 0 &&
          (!plan.lowerings.nbits || nodes.size() > 1 || weight.inputs % weight.format.block_size != 0 ||
           weight.input_factors.size() > 0 || std::ranges::count_if(plan.matrices, is_partner) != 2))
        fail("the experts of '{}' need 'nbits', and both their matrices in one format of whole blocks.", name);
      const auto fits = [&](const BlockWeight& front) {
        return plan.lowerings.nbits && expert_input == 0 && front.format == weight.format.wide_part() &&
               front.inputs == weight.inputs && front.scales.type() == weight.scales.type();
      };
      if (!std::ranges::all_of(weight.front, fits))
        fail("the 'front' of '{}' needs 'nbits', the same inputs, and {}.", name, to_string(weight.format.wide_part()));
      if (weight.format.bits() == 2 && (!plan.lowerings.nbits || !matrix->lookups.empty()))
        fail("'{}' can have 2 bits only if it is no lookup, and with 'nbits'.", name);
      if (!plan.lowerings.nbits && !matrix->lookups.empty() && weight.format.bits() != 8)
        fail("the table of '{}' can have 4 bits only with 'nbits'.", name);
    }
  }
}

void validate_row_scales(const GraphIndex& index, const Plan& plan, const SiteMap& sites, const std::string& name) {
  const Node* node = index.node_named(name);
  const auto filters = node ? filters_of(index, *node) : std::nullopt;
  if (!filters || !multiplies_rows(*node, filters->weight->shape()) || plan.lowerings.float16)
    fail("'row_scaled' names '{}', which is no float32 layer that multiplies rows by a matrix.", name);
  const auto position = sites.at_input(*node, 1);
  if (!position) return;
  const Quantizer& weight = plan.quantizers[*position];
  const std::size_t output_axis = filters->outputs_first ? 0 : 1;
  if (!has_bytes(weight.format) || weight.block_size > 0 || weight.axis.value_or(output_axis) != output_axis ||
      std::ranges::count(plan.integer_biases, name) > 0)
    fail("'row_scaled' names '{}', which needs a float bias, and 8-bit weights with at most one scale for each output.",
         name);
}

}  // namespace

void validate_plan(const GraphIndex& index, const Plan& plan) {
  validate_matrices(index, plan);
  for (const Quantizer& quantizer : plan.quantizers) {
    if (!quantizer.enabled) continue;
    if (quantizer.sites.empty()) fail("a quantizer has no site.");
    with_context(fmt::format("the quantizer of '{}'", quantizer.sites.front().tensor), [&] {
      validate_numbers(quantizer);
      for (const Site& site : quantizer.sites) validate_site(index, quantizer, site);
    });
  }
  validate_lowerings(index, plan.lowerings);
  const SiteMap sites(plan);
  for (const std::string& name : plan.integer_biases) validate_bias(index, plan, sites, name);
  for (const std::string& name : plan.folded_weights) {
    if (!index.node_named(name)) fail("'folded_weights' names '{}', which the prepared model does not have.", name);
  }
  for (const std::string& name : plan.row_scaled) validate_row_scales(index, plan, sites, name);
}

}  // namespace onnxquant
