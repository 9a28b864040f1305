#include "pipeline/make_plan.h"

#include <set>

#include "graph/index.h"
#include "pipeline/settings.h"
#include "quant/encode.h"
#include "quant/place.h"
#include "support/text.h"

namespace onnxquant {
namespace {

// Returns whether it found any.
bool mark_unfit(const Placement& placement, const Statistics& statistics, PlacementRules& rules, Log& log) {
  bool found = false;
  for (const std::string& tensor : placement.observed()) {
    const auto cause = unfitness(statistics.tensors.at(tensor));
    if (!cause || !rules.unfit.emplace(tensor, *cause).second) continue;
    log.detail("tensor '{}' {}", tensor, *cause);
    found = true;
  }
  return found;
}

void warn_of_lost_nodes(const Placement& wanted, const Placement& placed, Log& log) {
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

Plan make_plan(const Model& prepared, const Options& options, Calibration& calibration, Log& log) {
  const GraphIndex index(prepared);
  PlacementRules rules = placement_rules(options);
  rules.filter.warn_of_unmatched(prepared, log);

  const Placement wanted = place(index, cpu_target(), rules, log);
  Placement placement = wanted;
  while (mark_unfit(placement, calibration.of(placement.observed()), rules, log)) {
    placement = place(index, cpu_target(), rules, log);
  }
  warn_of_lost_nodes(wanted, placement, log);
  log.step("Placed {}", counted(placement.quantizers.size(), "quantizer"));
  const Statistics& statistics = calibration.of({});
  return encode(index, std::move(placement), statistics, range_method(options), *options.threads);
}

}  // namespace onnxquant
