#include "quant/calibrate.h"

#include <ranges>

#include "quant/placement/inspect.h"
#include "quant/placement/place.h"
#include "quant/placement/unranged.h"
#include "quant/plan/slow_regions.h"
#include "runtime/statistics/statistics_file.h"

namespace onnxquant {
namespace {

void report_findings(const Placement& wanted, const Placement& placed, const Findings& findings, Log& log) {
  for (const auto& [tensor, cause] : findings.unfit) log.detail("tensor '{}' {}", tensor, cause);
  for (const std::string& tensor : findings.fragile)
    log.step("Tensor '{}' stays float: one scale would erase its small values", tensor);
  log.step("Placed {}", counted(placed.quantizers.size(), "quantizer"));

  std::set<std::string> expected;
  for (const FloatNode& node : wanted.float_nodes) expected.insert(node.name);
  std::vector<FloatNode> lost = placed.float_nodes;
  std::erase_if(lost, [&](const FloatNode& node) { return expected.contains(node.name); });
  if (lost.empty()) return;
  log.warn("Node '{}' stays float: {}.{}", lost[0].name, lost[0].reason,
           lost.size() > 1 ? fmt::format(" Calibration left {} in float; -v lists them.", counted(lost.size(), "node"))
                           : "");
}

// Returns the rescaled forms that the rewrites give to `tensors`.
std::map<std::string, ScaledTensor> rescaled_forms(std::span<const std::string> tensors, const Rewrites& rewrites) {
  const std::set<std::string> wanted(tensors.begin(), tensors.end());
  std::map<std::string, ScaledTensor> forms;
  for (const auto& rewrite : rewrites) {
    std::ranges::copy_if(rewrite->tensors, std::inserter(forms, forms.end()),
                         [&](const auto& entry) { return wanted.contains(entry.second.tensor); });
  }
  return forms;
}

Extent scaled_extent(std::span<const Extent> channels, std::span<const float> factors) {
  Extent total;
  for (std::size_t channel = 0; const auto& [low, high, non_finite] : channels) {
    const float factor = factors[channel++];
    total.merge({low * factor, high * factor, non_finite});
  }
  return total;
}

struct Calibrator {
  const GraphIndex* prepared;
  const Recipe* recipe;
  const Samples* samples;
  bool is_loaded;
  const Executor* executor;
  Calibration result;

  [[nodiscard]] std::vector<std::string> with_sizes(std::vector<std::string> tensors,
                                                    const Placement& placement) const {
    if (recipe->float_where_faster) std::ranges::move(sized_tensors(*prepared, placement), std::back_inserter(tensors));
    return tensors;
  }

  // Makes one pass over the samples, unless all of `tensors` are known and nothing else asks for a pass.
  void measure(std::span<const std::string> tensors, std::map<std::string, ScaledTensor> rescaled = {},
               std::vector<Observer> observers = {}) {
    auto missing = unscaled(tensors);
    std::erase_if(missing, [&](const auto& entry) { return result.statistics.tensors.contains(entry.first); });
    if (!missing.empty() && is_loaded) {
      const auto names = std::views::keys(missing);
      reject(
          "--load-calibration: the statistics lack {}. They were saved with other preparation flags, or by a release "
          "that optimized the model differently. Use those flags, or calibrate again.",
          quoted_list(std::vector(names.begin(), names.end()), 3));
    }
    if ((missing.empty() && rescaled.empty() && observers.empty()) || samples->indices.empty()) return;

    const std::array requests{std::move(missing), std::move(rescaled)};
    auto measured = collect_statistics(prepared->model(), requests, recipe->method.needs(), *samples, *executor,
                                       std::move(observers));
    executor->log->step("Calibrated {} on {}", counted(requests[0].size(), "tensor"),
                        counted(measured[0].samples, "sample"));
    if (!is_loaded) result.statistics.samples = measured[0].samples;
    result.statistics.tensors.merge(measured[0].tensors);
    result.rescaled.tensors.merge(measured[1].tensors);
  }

  // Only the factors allow to count a rescaled tensor's histogram, so the search for them has a pass of its own first.
  void measure_after_search(MethodSetup& methods, std::span<const std::string> tensors,
                            std::span<const std::string> needed, std::vector<Observer> observers) {
    if (methods.search)
      executor->observe(prepared->model(), methods.search->samples, "Measuring channels", methods.survey_observers());
    methods.finish_search();
    measure(tensors, rescaled_forms(needed, methods.rewrites), std::move(observers));
  }

  // A rescaled tensor's extent follows from those of its channels, so the search's survey can share the pass.
  void measure_with_search(MethodSetup& methods, std::span<const std::string> tensors,
                           std::span<const std::string> needed, std::vector<Observer> observers) {
    const std::set<std::string> wanted(needed.begin(), needed.end());
    std::map<std::string, ChannelAxis> axes = methods.search->tensors;
    std::erase_if(axes, [&](const auto& entry) { return !wanted.contains(entry.first); });
    ChannelExtents extents;
    std::ranges::move(methods.survey_observers(), std::back_inserter(observers));
    observers.push_back(extent_observer(axes, extents));
    measure(tensors, {}, std::move(observers));
    methods.finish_search();

    std::map<std::string, ScaledTensor> others;
    for (auto& [name, form] : rescaled_forms(needed, methods.rewrites)) {
      const auto axis = axes.find(form.tensor);
      if (axis != axes.end() && axis->second.channels == form.factors.size() &&
          axis->second.trailing_axes == form.trailing_axes) {
        result.rescaled.tensors[name] = {.count = result.statistics.tensors.at(form.tensor).count,
                                         .extent = scaled_extent(extents.at(form.tensor), form.factors)};
      } else {
        others[name] = std::move(form);
      }
    }
    measure({}, std::move(others));
  }

  // Repeats placement to avoid what the statistics reveal, such as masks and branches that never ran. A new placement
  // may need other tensors, which may reveal more. Findings are only ever added, so the loop ends.
  void settle_findings(const Placement& wanted) {
    for (Placement placement = wanted;;) {
      const Inspection inspection(*prepared, placement);
      const Findings before = result.findings;
      measure(with_sizes(inspection.tensors(), placement));
      inspection.add_findings(result.statistics, result.findings);
      if (result.findings == before) return report_findings(wanted, placement, result.findings, *executor->log);
      placement = place(*prepared, *recipe->target, *recipe->placement, result.findings);
    }
  }

  // Measures the rare tensors that the placement of the rescaled model needs, but that no earlier pass has seen.
  void cover(const Rewrites& rewrites) {
    const PlanInputs inputs{prepared, &result, *recipe, {.rewrites = rewrites}};
    const Candidate placed = rescale_and_place(inputs, executor->threads);
    std::vector<std::string> plain;
    std::vector<std::string> rescaled;
    for (std::string& name : needed_statistics(GraphIndex(placed.model), placed.plan, *recipe)) {
      if (!is_rescaled(name, inputs)) {
        plain.push_back(std::move(name));
      } else if (!result.rescaled.tensors.contains(name)) {
        rescaled.push_back(std::move(name));
      }
    }
    measure(plain);
    result.rescaled.tensors.merge(
        collect_statistics(placed.model, std::array{unscaled(rescaled)}, recipe->method.needs(), *samples, *executor)[0]
            .tensors);
  }
};

}  // namespace

Calibration calibrate(const GraphIndex& prepared, const Recipe& recipe, const Placement& placement,
                      CalibrationNeeds needs, const Samples& samples, const StoredStatistics& stored,
                      const Executor& executor) {
  Calibrator calibrator{&prepared, &recipe, &samples, !stored.files.empty(), &executor};
  Calibration& result = calibrator.result;
  result.rescaled.samples = samples.indices.size();
  if (calibrator.is_loaded) result.statistics = read_statistics(stored.files, stored.fingerprint);

  const std::vector<std::string> needed =
      needs.every_tensor ? float_activations(prepared) : needed_statistics(prepared, placement, recipe);
  std::vector<std::string> tensors = needed;
  std::ranges::move(Inspection(prepared, placement).tensors(), std::back_inserter(tensors));
  MethodSetup none;
  MethodSetup& methods = needs.methods ? *needs.methods : none;
  tensors = calibrator.with_sizes(std::move(tensors), placement);
  std::ranges::move(methods.gptq_observers(), std::back_inserter(needs.observers));
  if (methods.search && recipe.method.needs() == Detail::extent) {
    calibrator.measure_with_search(methods, tensors, needed, std::move(needs.observers));
  } else {
    calibrator.measure_after_search(methods, tensors, needed, std::move(needs.observers));
  }
  if (recipe.placement && recipe.target->spread == Spread::everywhere) {
    for (const auto& [name, own] : sparing_unranged_nodes(prepared, *recipe.target, *recipe.placement).overrides) {
      if (!own.reason.empty()) executor.log->step("Node '{}' stays float: {}", name, own.reason);
    }
  }
  if (recipe.placement) calibrator.settle_findings(placement);

  // Any subset of the rewrites may be kept. The bits of `subset` say which ones it has.
  Rewrites rewrites = methods.rewrites;
  std::erase_if(rewrites, [](const auto& rewrite) { return rewrite->groups == 0; });
  for (unsigned subset = 1; recipe.needs_ranges() && subset < 1U << rewrites.size(); ++subset) {
    Rewrites kept;
    for (unsigned at = 0; at < rewrites.size(); ++at) {
      if ((subset >> at & 1U) != 0) kept.push_back(rewrites[at]);
    }
    calibrator.cover(kept);
  }
  return std::move(result);
}

}  // namespace onnxquant
