#include "pipeline/planner.h"

#include <algorithm>
#include <set>

#include "quant/encode.h"
#include "quant/inspect.h"
#include "support/text.h"

namespace onnxquant {
namespace {

void tell_findings(const Placement& wanted, const Placement& placed, const Findings& findings, Log& log) {
  for (const auto& [tensor, cause] : findings.unfit) log.detail("tensor '{}' {}", tensor, cause);
  for (const std::string& tensor : findings.fragile)
    log.step("Tensor '{}' stays float: one scale would erase its small values", tensor);
  std::set<std::string> expected;
  for (const FloatNode& node : wanted.float_nodes) expected.insert(node.name);
  std::vector<FloatNode> lost = placed.float_nodes;
  std::erase_if(lost, [&](const FloatNode& node) { return expected.contains(node.name); });
  if (lost.empty()) return;
  log.warn("Node '{}' stays float: {}.{}", lost[0].name, lost[0].reason,
           lost.size() > 1 ? fmt::format(" Calibration left {} in float; -v lists them.", counted(lost.size(), "node"))
                           : "");
}

}  // namespace

Planner::Planner(const Model& prepared, const Recipe& recipe, Calibration& calibration)
    : prepared_(&prepared), index_(prepared), recipe_(&recipe), calibration_(&calibration) {}

// Findings only grow, so this ends. Most models need one round, and further ones rarely need new statistics.
PlacementRules Planner::inspect() {
  Log& log = *calibration_->runner().log;
  PlacementRules rules = *recipe_->placement;
  const Placement wanted = place(index_, *recipe_->target, rules, log);
  Placement placement = wanted;
  while (true) {
    const Inspection inspection(index_, placement);
    const Findings before = rules.findings;
    inspection.add_findings(calibration_->of(inspection.tensors()), rules.findings);
    if (rules.findings == before) break;
    placement = place(index_, *recipe_->target, rules, log);
  }
  tell_findings(wanted, placement, rules.findings, log);
  log.step("Placed {}", counted(placement.quantizers.size(), "quantizer"));
  return rules;
}

void Planner::add_rescaled(std::map<std::string, TensorStatistics> tensors) { rescaled_.merge(tensors); }

Statistics Planner::statistics_for(const Model& model, const Placement& placement, const Ingredients& ingredients) {
  std::vector<std::string> plain;
  std::vector<std::string> changed;
  for (const std::string& name : placement.observed()) {
    const bool is_changed =
        !index_.graph_of(name) ||
        std::ranges::any_of(ingredients.rewrites, [&](const auto& rewrite) { return rewrite->tensors.contains(name); });
    (is_changed ? changed : plain).push_back(name);
  }
  std::vector<std::string> missing = changed;
  std::erase_if(missing, [&](const std::string& name) { return rescaled_.contains(name); });
  if (!missing.empty())
    add_rescaled(
        calibrate(model, missing, calibration_->samples(), calibration_->detail(), calibration_->runner()).tensors);

  const Statistics& all = calibration_->of(plain);
  Statistics statistics{.samples = all.samples};
  for (const std::string& name : plain) statistics.tensors[name] = all.tensors.at(name);
  // After a rescaling, each channel reaches the limits in these samples, and so others will pass them.
  const float room = 1 + (2 / static_cast<float>(calibration_->samples().indices.size() + 1));
  for (const std::string& name : changed) {
    Extent& extent = (statistics.tensors[name] = rescaled_.at(name)).extent;
    if (recipe_->method.method == Method::minmax) extent = {extent.low * room, extent.high * room, extent.non_finite};
  }
  return statistics;
}

Draft Planner::draft(const Ingredients& ingredients) {
  Log told_already;
  const auto place_in = [&](const GraphIndex& index) {
    if (!ingredients.treatments) return place(index, *recipe_->target, ingredients.rules, told_already);
    return place_mixed(index, *recipe_->target, ingredients.rules, *ingredients.treatments, told_already);
  };
  Placement placement = place_in(index_);
  std::vector<Rescaling> rescalings;
  std::vector<std::string> not_rescaled;
  const SiteMap sites(placement);
  for (const auto& rewrite : ingredients.rewrites) {
    for (const Rescaling& part : rewrite->rescalings) {
      const Node& node = *index_.node_named(part.node);
      const bool has_float_input = ingredients.treatments && ingredients.rules.activation && !sites.at_input(node, 0);
      if (part.side != Rescaling::Side::inserted || (sites.at_input(node, 1) && !has_float_input)) {
        rescalings.push_back(part);
      } else {
        not_rescaled.push_back(part.node);
      }
    }
  }
  Draft draft{.model = *prepared_};
  rescale_channels(draft.model, rescalings);
  const GraphIndex index(draft.model);
  if (!rescalings.empty()) placement = place_in(index);

  const Statistics statistics = statistics_for(draft.model, placement, ingredients);
  draft.plan = encode(index, std::move(placement), statistics, recipe_->method, recipe_->target->smallest_range,
                      calibration_->runner().threads);
  draft.plan.finish = recipe_->finish;
  draft.plan.rescalings = std::move(rescalings);
  draft.plan.bias_shifts = ingredients.bias_shifts;
  if (!ingredients.roundings) return draft;
  // A weight without the rescaling that it was rounded under is rounded to the nearest.
  RoundedWeights roundings = *ingredients.roundings;
  for (const std::string& node : not_rescaled) roundings.erase(node);
  apply_roundings(roundings, draft.plan);
  return draft;
}

void Planner::finish(Draft& draft) {
  draft.plan.finish = recipe_->finish;
  if (!recipe_->float16) return;
  const GraphIndex index(draft.model);
  const std::vector<std::string> tensors =
      recipe_->float16->storage_only ? std::vector<std::string>{} : float_activations(index);
  const Statistics statistics = draft.plan.rescalings.empty() ? calibration_->of(tensors)
                                                              : calibrate(draft.model, tensors, calibration_->samples(),
                                                                          Detail::extent, calibration_->runner());
  plan_float16(index, statistics, *recipe_->float16, draft.plan, *calibration_->runner().log);
}

}  // namespace onnxquant
