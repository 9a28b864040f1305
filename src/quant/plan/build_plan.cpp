#include "quant/plan/build_plan.h"

#include "model/ops/operators.h"
#include "quant/placement/place.h"
#include "quant/placement/row_scales.h"
#include "quant/plan/slow_regions.h"

namespace onnxquant {
namespace {

Statistics statistics_for(const GraphIndex& index, const Placement& placement, const PlanInputs& inputs) {
  const auto& [statistics, rescaled, findings] = *inputs.calibration;
  // After a rescaling, every channel fills the range on these samples, so new samples would exceed it without headroom.
  const bool needs_headroom = inputs.recipe.method.method == Method::minmax && !inputs.recipe.float16;
  const float headroom = needs_headroom ? 1 + (2 / static_cast<float>(rescaled.samples + 1)) : 1;

  Statistics result{.samples = statistics.samples};
  // float16 can do without ranges.
  if (statistics.samples == 0 && placement.observed().empty()) return result;
  for (const std::string& name : needed_statistics(index, placement, inputs.recipe)) {
    if (is_rescaled(name, inputs)) {
      Extent& extent = (result.tensors[name] = rescaled.tensors.at(name)).extent;
      extent = {extent.low * headroom, extent.high * headroom, extent.non_finite};
    } else {
      result.tensors[name] = statistics.tensors.at(name);
    }
  }
  return result;
}

void apply_roundings(const Corrections& corrections, Plan& plan) {
  // A weight that was rounded under a smoothing which this plan leaves out is rounded to the nearest instead.
  HashSet<std::string> not_smoothed;
  for (const auto& rewrite : corrections.rewrites) {
    for (const Rescaling& part : rewrite->rescalings) {
      if (part.side == Rescaling::Side::inserted) not_smoothed.insert(part.node);
    }
  }
  for (const Rescaling& part : plan.rescalings) {
    if (part.side == Rescaling::Side::inserted) not_smoothed.erase(part.node);
  }
  // `encode` may have widened a scale so that the bias fits int32. GPTQ's scale is taken only if it is not much finer.
  const auto with_room_for_bias = [](const Encoding& planned, const Encoding& rounded) {
    return rounded.scale > 0.6F * planned.scale ? rounded : planned;
  };
  for (Quantizer& quantizer : plan.quantizers) {
    const Site& site = quantizer.sites.front();
    if (quantizer.sites.size() != 1 || site.input != 1 || not_smoothed.contains(site.node)) continue;
    const auto found = corrections.roundings->find(site.node);
    if (found == corrections.roundings->end() || found->second.format != quantizer.format ||
        found->second.encodings.size() != quantizer.encodings.size() ||
        (quantizer.paired_axis && !found->second.limits_pairs))
      continue;
    std::ranges::transform(quantizer.encodings, found->second.encodings, quantizer.encodings.begin(),
                           with_room_for_bias);
    quantizer.rounding_offsets = found->second.rounding_offsets;
  }
}

}  // namespace

Candidate rescale_and_place(const PlanInputs& inputs, std::size_t threads) {
  const auto& [prepared, calibration, recipe, corrections] = inputs;
  Candidate candidate{prepared->model(), {.target = recipe.target->id, .lowerings = recipe.lowerings}};
  if (!recipe.placement) return candidate;
  Placement& placement = candidate.plan;
  PlacementRules rules = *recipe.placement;
  placement = place(*prepared, *recipe.target, rules, calibration->findings);
  if (recipe.float_where_faster) {
    for (const Node* node : find_slow_regions(*prepared, placement, calibration->statistics)) {
      rules.overrides[node->name] = {.format = rules.format.with_float_activations()};
      candidate.plan.faster_in_float += role_of(*node) == Role::weighted ? 1 : 0;
    }
    if (candidate.plan.faster_in_float > 0) placement = place(*prepared, *recipe.target, rules, calibration->findings);
  }
  if (corrections.scales_rows) {
    for (const Node* node : layers_for_row_scales(*prepared, placement, rules, recipe.lowerings.dynamic))
      rules.overrides[node->name] = {.format = rules.format.with_row_scales()};
    placement = place(*prepared, *recipe.target, rules, calibration->findings);
  }
  if (corrections.rewrites.empty()) return candidate;

  // A new Mul takes time in every run, so it is inserted only before a node that quantizes its input to the usual
  // width.
  const SiteMap sites(placement);
  const auto gains_from_mul = [&](const Node& node) {
    return sites.at_input(node, 1) && (!rules.overrides.contains(node.name) || rules.format_of(node)->scales_rows);
  };
  HashSet<std::string> with_ranges;  // The readers of a tensor share its Mul, and one of these has no row scales.
  for (const Node* node : all_nodes(prepared->model().graph)) {
    if (sites.at_input(*node, 1) && !rules.overrides.contains(node->name)) with_ranges.insert(node->input(0));
  }
  for (const auto& rewrite : corrections.rewrites) {
    for (const Rescaling& part : rewrite->rescalings) {
      const bool is_mul = part.side == Rescaling::Side::inserted;
      if (is_mul && !gains_from_mul(*prepared->node_named(part.node))) continue;
      Exponents& exponents = candidate.plan.rescalings.emplace_back(part).exponents;
      // Row scales absorb the rare large values, so half the smoothing is enough, and the weights are spared the rest.
      if (is_mul && !with_ranges.contains(prepared->node_named(part.node)->input(0)))
        std::ranges::transform(exponents, exponents.begin(),
                               [](int full) { return static_cast<std::int8_t>(full / 2); });
    }
  }
  if (candidate.plan.rescalings.empty()) return candidate;
  rescale_channels(candidate.model, candidate.plan.rescalings, threads);
  placement = place(GraphIndex(candidate.model), *recipe.target, rules, calibration->findings);
  return candidate;
}

std::vector<std::string> needed_statistics(const GraphIndex& index, const Placement& placement, const Recipe& recipe) {
  return recipe.computes_in_float16() ? float_activations(index) : placement.observed();
}

bool is_rescaled(const std::string& tensor, const PlanInputs& inputs) {
  const auto changes_it = [&](const auto& rewrite) { return rewrite->tensors.contains(tensor); };
  return !inputs.prepared->graph_of(tensor) || std::ranges::any_of(inputs.corrections.rewrites, changes_it);
}

bool is_calibrated(const Candidate& placed, const PlanInputs& inputs) {
  const auto is_known = [&](const std::string& name) {
    return (is_rescaled(name, inputs) ? inputs.calibration->rescaled : inputs.calibration->statistics)
        .tensors.contains(name);
  };
  return std::ranges::all_of(needed_statistics(GraphIndex(placed.model), placed.plan, inputs.recipe), is_known);
}

Candidate build_plan(const PlanInputs& inputs, std::size_t threads) {
  const Recipe& recipe = inputs.recipe;
  Candidate candidate = rescale_and_place(inputs, threads);
  Plan& plan = candidate.plan;
  const GraphIndex index(candidate.model);
  const Statistics statistics = statistics_for(index, plan, inputs);
  encode(index, statistics, recipe.method, *recipe.target, threads, plan);
  if (inputs.corrections.roundings) apply_roundings(inputs.corrections, plan);
  plan.bias_shifts = inputs.corrections.bias_shifts;
  if (recipe.float16) plan_float16(index, statistics, *recipe.float16, plan);
  return candidate;
}

}  // namespace onnxquant
