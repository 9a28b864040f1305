#include "runtime/sets/graph_roles.h"

#include <algorithm>

namespace onnxquant {
namespace {

bool takes(const Signature& graph, InputRole meaning) {
  return std::ranges::count(graph.inputs, meaning, role_of_input) > 0;
}

bool gives(const Signature& graph, const std::string& name) {
  return std::ranges::count(graph.outputs, name, name_in_step) > 0;
}

bool attends_to_encoder(const Signature& graph) {
  return gives(graph, "logits") && takes(graph, InputRole::ids) && !takes(graph, InputRole::zeros) &&
         !takes(graph, InputRole::embedded) &&
         std::ranges::all_of(graph.inputs, [](const ValueInfo& input) { return role_of_input(input).has_value(); }) &&
         (takes(graph, InputRole::cross_cache) ||
          std::ranges::count(graph.inputs, "encoder_hidden_states", &ValueInfo::name) > 0);
}

GraphRole role_of_decoder(const Signature& graph, const Signature& encoder) {
  const auto is_unfed = [&](const ValueInfo& input) {
    return role_of_input(input) == InputRole::cross_cache && !gives(encoder, input.name);
  };
  if (!takes(graph, InputRole::cache)) return GraphRole::first_step;
  const bool can_start = takes(graph, InputRole::cache_switch) || std::ranges::none_of(graph.inputs, is_unfed);
  return can_start ? GraphRole::all_steps : GraphRole::later_steps;
}

}  // namespace

std::string name_in_step(const std::string& name) {
  constexpr std::string_view present = "present";
  if (name == "last_hidden_state" || name == "hidden_states") return "encoder_hidden_states";
  if (name == "attention_mask") return "encoder_attention_mask";
  if (!name.starts_with(present)) return name;
  return (name.starts_with("present.") ? "past_key_values" : "past") + name.substr(present.size());
}

std::vector<GraphRole> assign_roles(std::span<const Signature> graphs) {
  std::vector roles(graphs.size(), GraphRole::alone);
  const auto is_encoder = [](const Signature& graph) {
    return gives(graph, "encoder_hidden_states") && !gives(graph, "logits");
  };
  if (std::ranges::count_if(graphs, is_encoder) != 1) return roles;
  const Signature& encoder = *std::ranges::find_if(graphs, is_encoder);
  for (std::size_t at = 0; at < graphs.size(); ++at) {
    if (&graphs[at] == &encoder) roles[at] = GraphRole::encoder;
    if (attends_to_encoder(graphs[at])) roles[at] = role_of_decoder(graphs[at], encoder);
  }
  const bool can_start =
      std::ranges::count(roles, GraphRole::first_step) + std::ranges::count(roles, GraphRole::all_steps) > 0;
  if (!can_start) std::ranges::fill(roles, GraphRole::alone);
  return roles;
}

}  // namespace onnxquant
