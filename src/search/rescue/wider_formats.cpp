// The formats that rescue gives to harmful layers.

#include "search/rescue/widen_layers.h"

namespace onnxquant {
namespace {

NodeOverride wholly_float() { return {.reason = "rescue found its error too large"}; }

// 16 bits are as good as float32 for a weight, at half the size.
NodeOverride wider_weights(const Recipe& recipe) {
  const NodeFormat& usual = recipe.placement->format;
  if (recipe.target->spread == Spread::everywhere) {
    NodeFormat wide = usual.with_wide_activations();
    wide.weight = make_format(ElementType::int16, /*symmetric=*/true);
    return {wide};
  }
  NodeFormat format = usual.with_float_activations();
  if (!recipe.target->restores_weights || traits(format.weight.type).bits > 8 || !is_integer(format.weight.type))
    return wholly_float();
  format.weight = format.table = make_format(ElementType::int16, /*symmetric=*/true);
  return {format, "rescue made it compute in float; its weights are stored with 16 bits"};
}

}  // namespace

std::optional<NodeOverride> wider_activations(const Recipe& recipe) {
  const NodeFormat& usual = recipe.placement->format;
  if (!usual.activation && !recipe.lowerings.dynamic) return std::nullopt;
  // A float operator would leave such a device, so 16 bits are all that it has.
  if (recipe.target->spread == Spread::everywhere)
    return traits(usual.activation->type).bits == 8 ? std::optional(NodeOverride{usual.with_wide_activations()})
                                                    : std::nullopt;
  if (!recipe.target->restores_weights || !is_integer(usual.weight.type)) return wholly_float();
  return NodeOverride{usual.with_float_activations(),
                      "rescue made it compute in float; its weights are stored quantized"};
}

PlanInputs widened(PlanInputs inputs, std::span<const Layer> layers, const Widening& widening) {
  auto& overrides = inputs.recipe.placement->overrides;
  for (const auto& [node, is_weight] : layers) {
    if (is_weight) {
      overrides[node] = wider_weights(inputs.recipe);
    } else if (widening.activations) {
      overrides.try_emplace(node, *wider_activations(inputs.recipe));
    }
  }
  if (!widening.of_wider_layers.empty()) {
    const auto roundings = std::make_shared<RoundedWeights>(*inputs.corrections.roundings);
    for (const auto& [node, rounding] : widening.of_wider_layers) {
      if (overrides.contains(node)) (*roundings)[node] = rounding;
    }
    inputs.corrections.roundings = roundings;
  }
  // The shifts were fitted to the errors of the layers as they were.
  inputs.corrections.bias_shifts.clear();
  return inputs;
}

}  // namespace onnxquant
