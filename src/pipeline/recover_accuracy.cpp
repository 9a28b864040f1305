#include "pipeline/recover_accuracy.h"

#include <algorithm>
#include <set>

#include "algorithms/bias_correction.h"
#include "algorithms/equalize.h"
#include "algorithms/smooth.h"
#include "analysis/judge.h"
#include "quant/emit.h"
#include "support/error.h"
#include "support/text.h"

namespace onnxquant {
namespace {

constexpr std::size_t channel_samples = 32;
constexpr std::size_t bias_samples = 16;
constexpr double left_by_gptq = 0.3;
constexpr std::size_t layer_input_bytes = std::size_t{512} << 20U;

// The error of a few scores, such as a yes and a no, varies by several dB between draws of 16 samples.
std::size_t trial_samples(const Model& model, std::size_t available) {
  constexpr std::size_t usual = 16;
  constexpr std::int64_t narrow = 16;
  const bool has_few_scores = std::ranges::any_of(model.graph.outputs, [](const ValueInfo& output) {
    const auto& shape = output.type.shape;
    return shape && !shape->empty() && shape->size() <= 2 && shape->back().is_fixed() && shape->back().size <= narrow;
  });
  return has_few_scores ? std::clamp(available / 3, usual, 4 * usual) : usual;
}

// Where there are enough, the methods do not learn from the samples that judge them.
Samples without(Samples samples, const Samples& judging) {
  if (samples.indices.size() >= 3 * judging.indices.size())
    std::erase_if(samples.indices,
                  [&](std::size_t index) { return std::ranges::binary_search(judging.indices, index); });
  return samples;
}

class Recoverer {
 public:
  explicit Recoverer(Planner& planner)
      : planner_(&planner),
        recipe_(&planner.recipe()),
        runner_(planner.calibration().runner()),
        judging_(evenly_spaced(planner.calibration().samples(),
                               trial_samples(planner.index().model(), planner.calibration().samples().indices.size()))),
        learning_(without(planner.calibration().samples(), judging_)) {}

  Recovery run(bool for_any_placement) && {
    const Methods& methods = recipe_->methods;
    const Placement wanted = place(planner_->index(), *recipe_->target, *recipe_->placement, *runner_.log);
    const auto rewrites = find_rewrites(wanted);
    std::vector<GptqGroup> groups = methods.gptq
                                        ? GptqGroup::of(planner_->index(), wanted, learning_, layer_input_bytes)
                                        : std::vector<GptqGroup>{};
    calibrate(wanted, rewrites, groups, for_any_placement);

    for (const auto& named : rewrites)
      attempt(named.first, named.second->groups, [&](Ingredients& next) { next.rewrites.push_back(named.second); });
    if (methods.gptq) {
      const auto roundings = round_weights(groups);
      attempt("gptq", roundings->size(), [&](Ingredients& next) { next.roundings = roundings; });
    }
    if (methods.bias_correction) {
      const Draft& draft = current();
      BiasShifts shifts = correct_biases(draft.model, draft.plan, evenly_spaced(learning_, bias_samples), runner_);
      attempt("bias_correction", shifts.size(), [&](Ingredients& next) { next.bias_shifts = std::move(shifts); });
    }
    return std::move(recovery_);
  }

 private:
  using Rewrites = std::vector<std::pair<std::string, std::shared_ptr<const Rewrite>>>;

  [[nodiscard]] Rewrites find_rewrites(const Placement& placement) const {
    const Methods& methods = recipe_->methods;
    if (!methods.equalize && !methods.smooth) return {};
    const BalanceContext context{.index = &planner_->index(),
                                 .placement = &placement,
                                 .dynamic = recipe_->finish.dynamic,
                                 .weight_noise = methods.gptq ? left_by_gptq : 1,
                                 .samples = std::min(learning_.indices.size(), channel_samples),
                                 .threads = runner_.threads};
    const std::vector<ChannelGroup> all = find_channel_groups(planner_->index());
    const auto to_equalize = methods.equalize ? groups_to_equalize(all) : std::vector<ChannelGroup>{};
    const auto to_smooth = methods.smooth ? groups_to_smooth(context, all) : std::vector<ChannelGroup>{};
    std::map<std::string, ChannelAxis> tensors;
    add_wanted_channels(context, to_equalize, tensors);
    add_wanted_channels(context, to_smooth, tensors);
    const Survey survey =
        survey_channels(planner_->index().model(), tensors, evenly_spaced(learning_, channel_samples), runner_);
    runner_.log->step("Measured the channels of {}", counted(tensors.size(), "tensor"));

    Rewrites rewrites;
    if (methods.equalize)
      rewrites.emplace_back("equalize", std::make_shared<Rewrite>(equalize(context, to_equalize, survey)));
    if (methods.smooth) rewrites.emplace_back("smooth", std::make_shared<Rewrite>(smooth(context, to_smooth, survey)));
    runner_.log->step("Searched their factors");
    return rewrites;
  }

  // One run over the samples serves the ranges, those after each rewrite, and the first group of GPTQ.
  void calibrate(const Placement& wanted, const Rewrites& rewrites, std::vector<GptqGroup>& groups,
                 bool for_any_placement) {
    const std::vector<std::string> observed =
        for_any_placement ? float_activations(planner_->index()) : wanted.observed();
    const std::set<std::string> rounded(observed.begin(), observed.end());
    std::map<std::string, StatisticsCollector::Scaled> changed;
    for (const auto& [name, rewrite] : rewrites) {
      std::ranges::copy_if(rewrite->tensors, std::inserter(changed, changed.end()),
                           [&](const auto& entry) { return rounded.contains(entry.second.tensor); });
    }
    Calibration& calibration = planner_->calibration();
    StatisticsCollector collector(changed, calibration.detail());
    calibration.take_along(collector.watcher());
    if (!groups.empty()) calibration.take_along(groups.front().watcher());
    if (for_any_placement) calibration.of(observed);
    recovery_.ingredients = {.rules = planner_->inspect()};
    planner_->add_rescaled(collector.take());
  }

  std::shared_ptr<const RoundedWeights> round_weights(std::vector<GptqGroup>& groups) {
    auto roundings = std::make_shared<RoundedWeights>();
    for (GptqGroup& group : groups) {
      if (&group != &groups.front())
        watch(planner_->index().model(), std::array{group.watcher()}, learning_, "Gathering inputs", runner_);
      const Draft& draft = current();
      roundings->merge(group.round(GraphIndex(draft.model), draft.plan, recipe_->target->smallest_range, runner_));
    }
    runner_.log->step("Rounded {} in {}", counted(roundings->size(), "weight"), counted(groups.size(), "group"));
    return roundings;
  }

  const Draft& current() {
    if (!draft_) draft_ = planner_->draft(recovery_.ingredients);
    return *draft_;
  }

  // Without the lowerings that change its ports.
  double closeness(const Draft& draft) {
    if (!judge_) judge_.emplace(with_scores_as_outputs(planner_->index().model()), judging_, runner_.threads);
    Plan plan = draft.plan;
    plan.finish.integer_io = false;
    plan.finish.gemm_float8.reset();
    return with_context("the quantized model", [&] {
      return judge_->closeness(Session(with_scores_as_outputs(emit(draft.model, plan, runner_.threads).model),
                                       {.optimize = recipe_->is_judged_fused()}));
    });
  }

  template <typename Change>
  void attempt(const std::string& name, std::size_t layers, const Change& change) {
    MethodTrial& trial = recovery_.trials.emplace_back(MethodTrial{.name = name, .layers = layers});
    if (layers == 0) return;
    if (!closeness_) closeness_ = closeness(current());
    Ingredients next = recovery_.ingredients;
    change(next);
    Draft draft = planner_->draft(next);
    trial.sqnr_db = {*closeness_, closeness(draft)};
    trial.kept = trial.sqnr_db.after >= trial.sqnr_db.before;
    runner_.log->step("{} {}: {:.2f} dB -> {:.2f} dB on {}", trial.kept ? "Kept" : "Dropped", name,
                      trial.sqnr_db.before, trial.sqnr_db.after, counted(judge_->size(), "sample"));
    if (!trial.kept) return;
    recovery_.ingredients = std::move(next);
    draft_ = std::move(draft);
    closeness_ = trial.sqnr_db.after;
  }

  Planner* planner_;
  const Recipe* recipe_;
  Runner runner_;
  Samples judging_;
  Samples learning_;
  Recovery recovery_;
  std::optional<Judge> judge_;
  std::optional<Draft> draft_;
  std::optional<double> closeness_;
};

}  // namespace

Recovery recover_accuracy(Planner& planner, bool for_any_placement) {
  return Recoverer(planner).run(for_any_placement);
}

}  // namespace onnxquant
