#include "quant/placement/unranged.h"

#include <ranges>

#include "model/ops/levels.h"
#include "model/ops/lineage.h"
#include "model/ops/operators.h"
#include "model/ops/output_traits.h"
#include "model/ops/state.h"

namespace onnxquant {
namespace {

struct Hazard {
  HashSet<std::string> tensors;
  std::string_view reason;
  // Whether a weighted node that only reads such a tensor is harmed too.
  bool harms_layers = true;
  bool harms_16_bits = false;
};

HashSet<std::string> find_state_carriers(const GraphIndex& index) {
  HashSet<std::string> carriers;
  for (const StatePair& pair : find_state(index)) carriers.insert(pair.carriers.begin(), pair.carriers.end());
  return carriers;
}

// Finds all that goes into a learned size. An error there shifts the whole rest of the output.
HashSet<std::string> find_size_predictors(const GraphIndex& index) {
  const std::set<std::string> sizes = rounded_sizes(index.model());
  HashSet<std::string> found(sizes.begin(), sizes.end());
  const std::vector<const Node*> nodes = sizes.empty() ? std::vector<const Node*>{} : all_nodes(index.model().graph);
  HashSet<std::string> results;
  for (const Node* node : nodes | std::views::reverse) {
    const auto is_found = [&](const std::string& name) { return found.contains(name); };
    if (role_of(*node) == Role::reads_shape || std::ranges::none_of(node->outputs, is_found)) continue;
    found.insert(node->inputs.begin(), node->inputs.end());
    results.insert(node->output(0));
  }
  return results;
}

std::vector<Hazard> find_hazards(const GraphIndex& index, const TargetTraits& target) {
  const bool is_everywhere = target.spread == Spread::everywhere;
  return {
      {.tensors = find_growing_tensors(index),
       .reason = "its values grow with the length of the input",
       .harms_16_bits = true},
      {.tensors = find_adapter_tensors(index),
       .reason = "its values depend on an input that has a default",
       .harms_16_bits = true},
      {.tensors = find_level_free_tensors(index), .reason = "a norm follows, so its input may have any level"},
      {.tensors = find_state_carriers(index), .reason = "it carries a state", .harms_layers = false},
      // Other targets give no range to these two anyway.
      {.tensors = is_everywhere ? find_squared_divisors(index) : HashSet<std::string>{},
       .reason = "it holds squares, whose range no 16 bits hold",
       .harms_layers = false,
       .harms_16_bits = true},
      {.tensors = is_everywhere ? find_cell_states(index) : HashSet<std::string>{},
       .reason = "it carries a cell state, which has no bound",
       .harms_layers = false,
       .harms_16_bits = true},
      {.tensors = find_size_predictors(index), .reason = "it decides the length of an output", .harms_layers = false}};
}

bool is_exposed(const Node& node, const Hazard& hazard) {
  const auto is_hazard = [&](const std::string& name) { return hazard.tensors.contains(name); };
  if (std::ranges::any_of(node.outputs, is_hazard)) return true;
  return (hazard.harms_layers || role_of(node) != Role::weighted) && std::ranges::any_of(node.inputs, is_hazard);
}

NodeOverride spared(const NodeFormat& format, const Hazard& hazard, const TargetTraits& target) {
  if (target.spread == Spread::everywhere && !hazard.harms_16_bits) return {format.with_wide_activations()};
  if (!target.restores_weights) return {std::nullopt, std::string(hazard.reason)};
  return {format.with_float_activations(),
          fmt::format("{}; it computes in float, with its weights stored quantized", hazard.reason)};
}

}  // namespace

PlacementRules sparing_unranged_nodes(const GraphIndex& index, const TargetTraits& target, PlacementRules rules) {
  const auto has_integers = [](const NodeFormat* format) {
    return format && format->activation && is_integer(format->activation->type);
  };
  // Integer inputs and outputs have the ranges that the user has asked for.
  if (!has_integers(&rules.format) || rules.integer_io) return rules;
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  for (const Hazard& hazard : find_hazards(index, target)) {
    for (const Node* node : hazard.tensors.empty() ? std::span<const Node* const>{} : nodes) {
      const NodeFormat* format = rules.format_of(*node);
      if (!has_integers(format) || !is_exposed(*node, hazard)) continue;
      if (!hazard.harms_16_bits && traits(format->activation->type).bits > 8) continue;
      NodeOverride wider = spared(*format, hazard, target);
      rules.overrides[node->name] = std::move(wider);
    }
  }
  return rules;
}

PlacementRules sparing_idle_nodes(const GraphIndex& index, const TargetTraits& target, const Findings& findings,
                                  PlacementRules rules) {
  for (const std::string& name : findings.idle_nodes) {
    const NodeFormat* format = rules.format_of(*index.node_named(name));
    if (!format || !format->activation || !is_integer(format->weight.type) || !target.restores_weights) continue;
    NodeFormat stored = format->with_float_activations();
    if (traits(stored.weight.type).bits <= 8) stored = stored.with_byte_weights();
    rules.overrides[name] = {
        stored, "its branch never ran on the samples; it computes in float, with its weights stored quantized"};
  }
  return rules;
}

}  // namespace onnxquant
