#include "search/rescue/rescue.h"

#include "evaluation/verify.h"
#include "quant/placement/place.h"
#include "search/rescue/widen_layers.h"

namespace onnxquant {
namespace {

// A smaller gain may be chance, and is no reason to depart from what the user expects.
constexpr double least_rescue_gain_db = 0.2;

// A change to the recipe that costs nothing when the model runs.
struct FreeChange {
  std::string name;
  std::function<void(Recipe&)> apply;
};

// What applies to a run's format, and is not ruled out by the user.
struct Choices {
  Choices(const PoorRun& run, const RescueLimits& limits) {
    const Recipe& recipe = *run.recipe;
    if (recipe.placement) {
      choose_free_changes(recipe, limits);
      if (!run.samples->calibration.indices.empty()) choose_methods(recipe, limits);
      const std::optional<NodeOverride> wider = wider_activations(recipe);
      activations = wider && allows(limits.activations) && (wider->format || allows(limits.weights));
      // A range method that the user has chosen would mean nothing to a float activation.
      const bool drops_ranges =
          wider && recipe.placement->format.activation && !(wider->format && wider->format->activation);
      activations = activations && (!drops_ranges || allows(limits.range_method));
      if (recipe.placement->integer_io) obstacles.emplace_back("--integer-io");
    }
    const NodeFormat* format = recipe.placement ? &recipe.placement->format : nullptr;
    weights = allows(limits.weights) && format && (activations || !format->activation);
    // On such a target, 16-bit weights go with 16-bit activations, which a layer may have already.
    if (format && recipe.target->spread == Spread::everywhere)
      weights = !limits.weights && traits(format->weight.type).bits == 8 &&
                (activations || traits(format->activation->type).bits == 16);
  }

  [[nodiscard]] bool any() const { return !free_changes.empty() || !new_methods.empty() || activations || weights; }

  bool allows(const RescueLimits::KeptBy& option) {
    if (option && std::ranges::count(obstacles, *option) == 0) obstacles.push_back(*option);
    return !option;
  }

  void choose_free_changes(const Recipe& recipe, const RescueLimits& limits) {
    const NodeFormat& format = recipe.placement->format;
    const bool has_bytes =
        format.activation && is_integer(format.activation->type) && traits(format.activation->type).bits == 8;
    const bool may_saturate = (has_bytes || recipe.lowerings.dynamic) && recipe.is_evaluated_fused() &&
                              format.weight.type == ElementType::int8 &&
                              format.weight.high == highest_integer(ElementType::int8);
    if (may_saturate && allows(limits.full_range)) {
      changes_weights = true;
      free_changes.push_back({"reduce_range", [](Recipe& next) {
                                Format& weight = next.placement->format.weight;
                                weight = make_format(weight.type, weight.symmetric, /*reduced=*/true);
                              }});
    }
    if (has_bytes && allows(limits.range_method)) {
      const Method other = recipe.method.method == Method::minmax ? Method::mse : Method::minmax;
      free_changes.push_back(
          {fmt::format("{}_ranges", name_of(other)), [other](Recipe& next) { next.method.method = other; }});
    }
    if (!format.per_channel && format.block_size == 0 && !recipe.lowerings.gemm_float8 && allows(limits.per_tensor)) {
      changes_weights = per_channel = true;
      free_changes.push_back({"per_channel", [](Recipe& next) { next.placement->format.per_channel = true; }});
    }
  }

  void choose_methods(const Recipe& recipe, const RescueLimits& limits) {
    const std::vector<AccuracyMethod> used = listed(recipe.methods);
    const auto choose = [&](AccuracyMethod method) {
      const auto refusal = limits.without_methods.find(method);
      if (std::ranges::count(used, method) > 0) return true;
      if (refusal != limits.without_methods.end()) return allows(refusal->second);
      new_methods.insert(method);
      return true;
    };
    methods = {.equalize = choose(AccuracyMethod::equalize),
               .smooth = choose(AccuracyMethod::smooth),
               .gptq = limits.can_round && choose(AccuracyMethod::gptq),
               .bias_correction = choose(AccuracyMethod::bias_correction)};
  }

  std::vector<FreeChange> free_changes;
  bool per_channel = false;
  bool changes_weights = false;
  Methods methods;                       // The run's own methods, and the new ones.
  std::set<AccuracyMethod> new_methods;  // Those that the run has not tried.
  bool activations = false;
  bool weights = false;
  std::vector<std::string> obstacles;
};

// Returns the few samples whose scores are furthest off. Calibration samples cannot join those of --eval-data, which
// come from another data set.
Samples hardest_of(const Assessment& assessment, const Samples& trial_samples, const Samples& screen) {
  constexpr std::size_t count = 3;
  auto ranked = assessment.samples;
  if (screen.dataset != trial_samples.dataset)
    ranked.resize(trial_samples.indices.size() + trial_samples.probes.size());
  return hardest_samples(trial_samples, std::move(ranked), count);
}

// Rescaling moves the spread of the channels into weights, where one scale for all may do as much harm. Then neither
// change gains anything alone.
MethodTrial try_per_channel_with_rescaling(const MethodSetup& setup, Trials& trials) {
  Rewrites useful;
  std::ranges::copy_if(setup.rewrites, std::back_inserter(useful),
                       [](const auto& rewrite) { return rewrite->groups > 0; });
  const bool is_untried = !trials.inputs().recipe.placement->format.per_channel;
  const auto change = [&](PlanInputs& next) {
    next.recipe.placement->format.per_channel = true;
    next.corrections.rewrites = useful;
  };
  return trials.attempt("per_channel_with_rescaling", is_untried ? useful.size() : 0, change, least_rescue_gain_db);
}

// Tries changes until the goal is reached, and lists those that were kept.
struct Attempts {
  Trials* trials;
  std::vector<RescueStep>* steps;
  double goal_db;
  Deadline deadline;

  [[nodiscard]] bool are_enough() const { return trials->assessment().safe_db >= goal_db; }

  void make(const std::function<MethodTrial()>& attempt) const {
    if (deadline.has_passed() || are_enough()) return;
    const double before = trials->assessment().sqnr_db;
    if (const MethodTrial trial = attempt(); trial.kept)
      steps->push_back({trial.name, {before, trials->assessment().sqnr_db}});
  }
};

}  // namespace

Rescue rescue(const std::function<Model()>& make_prepared, const PoorRun& run, const RescueLimits& limits,
              const Executor& executor) {
  constexpr std::size_t most_trial_samples = 32;
  constexpr int most_passes = 3;
  const Choices choices(run, limits);
  Rescue rescued{.report = {.obstacles = choices.obstacles}};
  rescued.report.ran_out_of_time = limits.deadline.has_passed();
  if (!choices.any() || rescued.report.ran_out_of_time) return rescued;
  const SampleSplit& samples = *run.samples;
  const Model prepared = make_prepared();
  const GraphIndex index(prepared);

  // One more pass measures all that any step may need. The methods are fitted again if anything before them changes.
  const bool refits = choices.changes_weights || !choices.new_methods.empty();
  Recipe widest = *run.recipe;
  widest.placement->format.per_channel |= choices.per_channel;
  widest.methods = refits ? choices.methods : Methods{};
  if (!limits.range_method) widest.method.method = Method::mse;
  const Placement placement = place(index, *widest.target, *widest.placement);
  MethodSetup setup = set_up_methods(index, widest, placement, samples.calibration, samples.check, executor);
  if (!refits) setup.rewrites = run.corrections.rewrites;
  const Samples trial_samples = evenly_spaced(samples.check, most_trial_samples);
  const Calibration calibration =
      calibrate(index, widest, placement, {true, &setup},
                samples.calibration.indices.empty() ? trial_samples : samples.calibration, run.stored, executor);

  const Samples screen = screen_samples(samples);
  Trials trials({&index, &calibration, *run.recipe, refits ? Corrections{} : run.corrections},
                {prepared, trial_samples, screen, executor}, executor);
  std::vector<RescueStep>& steps = rescued.report.steps;
  const Attempts attempts{&trials, &steps, limits.goal_db(), limits.deadline};
  for (const FreeChange& change : choices.free_changes) {
    attempts.make([&] {
      return trials.attempt(change.name, 1, [&](PlanInputs& next) { change.apply(next.recipe); }, least_rescue_gain_db);
    });
  }
  const std::vector<AccuracyMethod> methods = listed(widest.methods);
  const auto weight_methods = std::ranges::find_if(methods, [](AccuracyMethod method) {
    return method == AccuracyMethod::gptq || method == AccuracyMethod::bias_correction;
  });
  const auto try_each = [&](std::span<const AccuracyMethod> some) {
    for (const AccuracyMethod method : some) {
      if (choices.new_methods.contains(method)) {
        attempts.make([&] { return try_method(method, setup, trials, executor, least_rescue_gain_db); });
      } else {
        try_method(method, setup, trials, executor);
      }
    }
  };
  try_each({methods.begin(), weight_methods});
  if (choices.per_channel) attempts.make([&] { return try_per_channel_with_rescaling(setup, trials); });
  const bool had_shifts = !trials.inputs().corrections.bias_shifts.empty();
  if (limits.allows_row_scales())
    attempts.make([&] { return try_row_scales(setup, trials, executor, limits.goal_db()); });
  if (had_shifts && trials.inputs().corrections.bias_shifts.empty())
    try_method(AccuracyMethod::bias_correction, setup, trials, executor);
  try_each({weight_methods, methods.end()});

  Widening widening{&limits, choices.activations, choices.weights, {}, samples.calibration.indices.size()};
  const bool shifts_biases = !trials.inputs().corrections.bias_shifts.empty();
  if (shifts_biases) widening.refit = [&] { try_method(AccuracyMethod::bias_correction, setup, trials, executor); };
  if (choices.methods.gptq) {
    widening.round = [&](const Candidate& candidate) {
      Recipe rounding = widest;
      rounding.methods = {.gptq = true};
      MethodSetup own = set_up_methods(index, rounding, placement, samples.calibration, samples.check, executor);
      executor.observe(prepared, own.fitting_samples, "Rescue: gathering inputs", own.gptq_observers());
      return own.gptq_layers->round(GraphIndex(candidate.model), candidate.plan, executor);
    };
  }
  const PlanInputs narrow = trials.inputs();
  const double narrow_db = trials.assessment().sqnr_db;
  // Once the hardest samples are mended, others are the hardest, which may take another branch of the model.
  for (int pass = 0;
       pass < most_passes && trials.assessment().safe_db < (pass == 0 ? limits.goal_db() : limits.least_db); ++pass) {
    widening.ranking_samples = hardest_of(trials.assessment(), trial_samples, screen);
    if (limits.deadline.has_passed() || !widen_layers(trials, widening, executor)) break;
  }
  std::ranges::move(widening_steps(trials, narrow, narrow_db), std::back_inserter(steps));
  rescued.report.ran_out_of_time = limits.deadline.has_passed();
  if (!steps.empty()) rescued.candidate = build_plan(trials.inputs(), executor.threads);
  return rescued;
}

}  // namespace onnxquant
