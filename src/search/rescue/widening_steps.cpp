#include "model/ops/weights.h"
#include "search/rescue/widen_layers.h"

namespace onnxquant {
namespace {

// The kinds of override, in the order in which the report credits them.
enum class WideningKind { wide_activations, float_activations, wide_weights, float_layers };

WideningKind kind_of(const NodeOverride& own, const NodeFormat& usual) {
  if (!own.format) return WideningKind::float_layers;
  if (own.format->weight.type != usual.weight.type) return WideningKind::wide_weights;
  return own.format->activation ? WideningKind::wide_activations : WideningKind::float_activations;
}

}  // namespace

std::vector<RescueStep> widening_steps(Trials& trials, const PlanInputs& narrow, double narrow_db) {
  constexpr std::array names{"16_bit_activations", "float_activations", "16_bit_weights", "float_layers"};
  const PlacementRules& rules = *trials.inputs().recipe.placement;
  const GraphIndex index(trials.candidate().model);  // It also has the nodes that smoothing has added.
  std::map<WideningKind, std::vector<const Node*>> kinds;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (const auto own = rules.overrides.find(node->name); own != rules.overrides.end())
      kinds[kind_of(own->second, rules.format)].push_back(node);
  }
  const bool adds_gptq = !kinds.empty() && !narrow.corrections.roundings && trials.inputs().corrections.roundings;
  PlanInputs partial = narrow;
  partial.corrections.bias_shifts.clear();
  std::vector<RescueStep> steps;
  double before_db = narrow_db;
  for (const auto& [kind, nodes] : kinds) {
    RescueStep& step = steps.emplace_back(names.at(static_cast<std::size_t>(kind)));
    for (const Node* node : nodes) {
      partial.recipe.placement->overrides[node->name] = rules.overrides.at(node->name);
      if (weight_layout(index, *node)) step.nodes.push_back(node->name);
    }
    const bool is_last = steps.size() == kinds.size() && !adds_gptq;
    step.sqnr_db = {before_db, is_last ? trials.assessment().sqnr_db : trials.assess(partial).sqnr_db};
    before_db = step.sqnr_db.after;
  }
  if (adds_gptq) steps.push_back({"gptq", {before_db, trials.assessment().sqnr_db}});
  return steps;
}

}  // namespace onnxquant
