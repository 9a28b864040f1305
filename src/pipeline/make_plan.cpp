#include "pipeline/make_plan.h"

#include <set>

#include "graph/index.h"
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

// Findings only grow, so this ends. Most models need one round, and further ones rarely need new statistics.
Placement place_around_findings(const GraphIndex& index, const Recipe& recipe, Calibration& calibration, Log& log) {
  PlacementRules rules = *recipe.placement;
  const Placement wanted = place(index, *recipe.target, rules, log);
  Placement placement = wanted;
  while (true) {
    const Inspection inspection(index, placement);
    const Findings before = rules.findings;
    inspection.add_findings(calibration.of(inspection.tensors()), rules.findings);
    if (rules.findings == before) break;
    placement = place(index, *recipe.target, rules, log);
  }
  tell_findings(wanted, placement, rules.findings, log);
  log.step("Placed {}", counted(placement.quantizers.size(), "quantizer"));
  return placement;
}

}  // namespace

Plan make_plan(const Model& prepared, const Recipe& recipe, Calibration& calibration, std::size_t threads, Log& log) {
  const GraphIndex index(prepared);
  (recipe.placement ? recipe.placement->filter : recipe.float16->filter).warn_of_unmatched(prepared, log);
  Plan plan;
  if (recipe.placement) {
    Placement placement = place_around_findings(index, recipe, calibration, log);
    plan =
        encode(index, std::move(placement), calibration.of({}), recipe.method, recipe.target->smallest_range, threads);
  }
  plan.finish = recipe.finish;
  if (recipe.float16) {
    const Statistics& statistics =
        calibration.of(recipe.float16->storage_only ? std::vector<std::string>{} : float_activations(index));
    plan_float16(index, statistics, *recipe.float16, plan, log);
  }
  return plan;
}

}  // namespace onnxquant
