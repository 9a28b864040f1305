#include <algorithm>
#include <cmath>

#include "model/ops/filters.h"
#include "model/ops/weights.h"
#include "quant/emit/emit.h"
#include "quant/targets/target.h"

namespace onnxquant {

std::vector<std::string> shift_biases(Editor& editor, const Plan& plan) {
  // A bias may use three quarters of int32's range. The rest is left for the dot product that is added to it.
  constexpr float largest_integer_bias = 0x1.8p30F;
  const SiteMap sites(plan);
  const HashSet<std::string> folded(plan.folded_weights.begin(), plan.folded_weights.end());
  std::vector<std::string> integer_biases = plan.integer_biases;
  for (const auto& [name, shift] : plan.bias_shifts) {
    const Node* node = editor.node_named(name);
    const auto place = node ? bias_of(editor, *node) : std::nullopt;
    if (!place || shift.size() != filters_of(editor, *node)->all_outputs() ||
        !std::ranges::all_of(shift, [](float value) { return std::isfinite(value); })) {
      fail("'bias_shifts' has {} values for '{}', which is no node with so many biases.", shift.size(), name);
    }
    const auto weight = sites.at_input(*node, 1);
    // A bias that has a quantizer of its own is not shifted, since its range is already fixed.
    if (!weight || sites.at_input(*place->node, place->input)) continue;
    const Tensor* bias = editor.constant(place->node->input(place->input));
    const auto input = folded.contains(name) ? std::nullopt : sites.reaching(*node, 0);
    const Quantizer& quantizer = plan.quantizers[*weight];
    const bool was_absent = bias == nullptr;
    const bool target_takes_int32 = traits(plan.target).integer_biases.contains(node->op_type);
    const bool is_integer = input && (was_absent ? target_takes_int32 && quantizer.block_size == 0 &&
                                                       onnxquant::is_integer(quantizer.format.type)
                                                 : std::ranges::count(integer_biases, name) > 0);

    std::vector<float> values = shift;
    for (std::size_t at = 0; at < values.size(); ++at) {
      const float before = bias ? bias->values<float>()[at] : 0;
      const float limit = is_integer
                              ? largest_integer_bias * quantizer.encodings[at % quantizer.encodings.size()].scale *
                                    plan.quantizers[*input].encodings[0].scale
                              : 0;
      values[at] = is_integer && std::abs(before + shift[at]) > limit ? before : before + shift[at];
    }
    editor.set_constant_input(*place->node, place->input, name + "_bias",
                              Tensor::of(bias ? bias->shape() : Shape{std::ssize(shift)}, std::move(values)));
    if (was_absent && is_integer && takes_integer_bias(editor, *node, quantizer.axis)) integer_biases.push_back(name);
  }
  return integer_biases;
}

}  // namespace onnxquant
