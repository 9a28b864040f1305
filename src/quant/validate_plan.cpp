#include "quant/validate_plan.h"

#include <cmath>

#include "ops/roles.h"
#include "support/error.h"
#include "tensor/convert.h"

namespace onnxquant {
namespace {

void validate_numbers(const Quantizer& quantizer) {
  const Format& format = quantizer.format;
  if (!is_integer(format.type) || (traits(format.type).bits != 8 && traits(format.type).bits != 16)) {
    fail("its type is {}, and must be uint8, int8, uint16 or int16.", name_of(format.type));
  }
  if (format.low >= format.high || format.low < lowest_integer(format.type) ||
      format.high > highest_integer(format.type)) {
    fail("the codes {} to {} do not fit {}.", format.low, format.high, name_of(format.type));
  }
  if (!quantizer.axis && quantizer.encodings.size() != 1) fail("it has no axis, so it needs exactly one scale.");
  for (const auto [scale, zero_point] : quantizer.encodings) {
    if (!std::isnormal(scale) || scale < 0) fail("the scale {} is not a positive float32.", scale);
    if (zero_point < lowest_integer(format.type) || zero_point > highest_integer(format.type)) {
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
  if (site.node.empty() && !index.producer(site.tensor))
    fail("no node writes '{}', so its site must name a reader.", site.tensor);
  if (!site.node.empty() && (!node || node->input(site.input) != site.tensor)) {
    fail("'{}' is not input {} of a node '{}'.", site.tensor, site.input, site.node);
  }
  const Tensor* constant = index.constant(site.tensor);
  if (constant && !all_finite(*constant)) fail("'{}' holds NaN or infinity.", site.tensor);
  if (!quantizer.axis) return;
  if (!constant || node->is("Gather")) fail("only weights can have an axis, and '{}' is none.", site.tensor);
  if (*quantizer.axis >= constant->rank() || std::ssize(quantizer.encodings) != constant->shape()[*quantizer.axis]) {
    fail("{} scales do not fit axis {} of '{}' {}.", quantizer.encodings.size(), *quantizer.axis, site.tensor,
         to_string(constant->shape()));
  }
}

void validate_bias(const GraphIndex& index, const Plan& plan, const SiteMap& sites, const std::string& name) {
  const Node* node = index.node_named(name);
  const auto layout = node ? weight_layout(index, *node) : std::nullopt;
  if (!layout || !layout->bias || !all_finite(*index.constant(node->input(*layout->bias)))) {
    fail("'{}' is no node with a finite constant bias.", name);
  }
  const auto weight = sites.at_input(*node, layout->weight);
  if (weight && plan.quantizers[*weight].axis && plan.quantizers[*weight].axis != layout->channel_axis) {
    fail("node '{}' has an integer bias, so its weight's axis must be that of its output channels.", name);
  }
  if (sites.at_input(*node, *layout->bias)) fail("the bias of node '{}' is quantized twice.", name);
}

}  // namespace

void validate_plan(const GraphIndex& index, const Plan& plan) {
  for (const Quantizer& quantizer : plan.quantizers) {
    if (!quantizer.enabled) continue;
    if (quantizer.sites.empty()) fail("a quantizer has no site.");
    with_context(fmt::format("the quantizer of '{}'", quantizer.sites.front().tensor), [&] {
      validate_numbers(quantizer);
      for (const Site& site : quantizer.sites) validate_site(index, quantizer, site);
    });
  }
  const SiteMap sites(plan);
  for (const std::string& name : plan.integer_biases) validate_bias(index, plan, sites, name);
}

}  // namespace onnxquant
