#include "search/rescue/widen_layers.h"

namespace onnxquant {
namespace {

// The simulation only ranks, and a bold round may overshoot. So this takes back the least useful changes, in ever
// smaller batches, as long as the real model stays at the goal.
std::vector<Layer> take_back_needless(std::vector<Layer> changed, const PlanInputs& start, const Widening& widening,
                                      double goal_db, Trials& trials, Log& log) {
  constexpr int most_attempts = 10;
  constexpr double slack_db = 1.5;
  std::size_t kept = 0;  // So many layers at the front are known to be needed.
  std::size_t batch = std::max<std::size_t>(changed.size() / 4, 1);
  for (int attempt = 0; attempt < most_attempts && kept < changed.size() && changed.size() > 1; ++attempt) {
    if (trials.assessment().safe_db < goal_db + slack_db || widening.limits->deadline.has_passed()) break;
    std::vector<Layer> fewer = changed;
    const auto first = fewer.begin() + static_cast<std::ptrdiff_t>(kept);
    fewer.erase(first, first + static_cast<std::ptrdiff_t>(std::min(batch, fewer.size() - kept)));
    PlanInputs inputs = widened(start, fewer, widening);
    if (Assessment found = trials.assess(inputs); found.safe_db >= goal_db) {
      log.step("Rescue: {:.1f} dB with a margin, with only {}", found.safe_db, counted(fewer.size(), "layer"));
      trials.adopt(std::move(inputs), std::move(found));
      changed = std::move(fewer);
    } else if (batch > 1) {
      batch = (batch + 2) / 3;
    } else {
      ++kept;
      batch = std::max<std::size_t>((changed.size() - kept) / 4, 1);
    }
  }
  return changed;
}

constexpr double least_widening_gain_db = 1;

// Widens the cheapest layers of `sources` that take the trials to `goal_db`, and returns them. `best_db` is what all
// of them would give.
std::vector<Layer> widen_to(double goal_db, double best_db, std::span<const NoiseSource> sources, Trials& trials,
                            const Widening& widening, const Executor& executor) {
  constexpr std::size_t most_rounds = 8;
  const PlanInputs start = trials.inputs();
  const Assessment first = trials.assessment();
  const Candidate candidate = trials.candidate();
  const Deadline& deadline = widening.limits->deadline;
  if (sources.empty() || deadline.has_passed() ||
      goal_db < first.safe_db + (goal_db < widening.limits->least_db ? least_widening_gain_db : 0))
    return {};

  // With few runs, it is better to tell more sources apart than to measure each on more samples.
  const std::size_t runs = ranking_runs(start, widening.calibration_samples);
  Samples samples = widening.ranking_samples;
  samples.indices.resize(std::clamp<std::size_t>(2 * runs / sources.size(), 1, samples.indices.size()));
  std::optional<HarmMeter> meter(std::in_place, candidate, sources, first, samples, executor);
  Layers layers(sources, start);
  const std::size_t budget = runs / samples.indices.size();
  layers.problem.budget = budget;
  std::size_t measured = 0;
  layers.problem.measure = [&](std::span<const NoiseSwitches> settings) {
    executor.log->progress("Rescue: ranking layers", std::min(measured, budget - 1), budget);
    measured += settings.size();
    return meter->measure(settings);
  };
  layers.problem.deadline = deadline;
  HarmSearch search(layers.problem);

  std::tuple best{start, first, std::vector<Layer>{}};
  auto& [best_inputs, best_assessment, best_layers] = best;
  const double floor = noise_of(best_db);
  for (std::size_t round = 0; round < most_rounds && trials.assessment().safe_db < goal_db; ++round) {
    // The first round always runs, so that the ranking so far is not lost.
    if (round > 0 && deadline.has_passed()) break;
    // Each round that falls short makes the next one bolder.
    const double needed = (noise_of(goal_db) - floor) / (noise_of(trials.assessment().safe_db) - floor);
    if (!search.reduce_to(needed * std::pow(0.85, round + 1))) break;
    const std::vector<Layer> changed = layers.at(search.least_useful_first());
    trials.adopt(widened(start, changed, widening));
    if (widening.refit && trials.assessment().safe_db < goal_db) widening.refit();
    executor.log->step("Rescue: {:.1f} dB with a margin, after widening {}", trials.assessment().safe_db,
                       counted(changed.size(), "layer"));
    const double needed_gain_db = trials.assessment().safe_db < widening.limits->least_db ? least_widening_gain_db : 0;
    if (trials.assessment().safe_db > best_assessment.safe_db + needed_gain_db)
      best = {trials.inputs(), trials.assessment(), changed};
  }
  meter.reset();
  executor.log->progress("Rescue: ranking layers", budget, budget);
  trials.adopt(best_inputs, best_assessment);
  return take_back_needless(best_layers, start, widening, goal_db, trials, *executor.log);
}

// Runs GPTQ on the plan in `trials`, whose activations are all wide. If that gains, the wider layers will get its
// result, and the others that of the `narrow` candidate.
void round_again(const Candidate& narrow, PlanInputs& start, Widening& widening, Trials& trials) {
  const auto wide = std::make_shared<RoundedWeights>(widening.round(trials.candidate()));
  if (!trials.attempt("gptq", wide->size(), [&](PlanInputs& next) { next.corrections.roundings = wide; }).kept) return;
  widening.of_wider_layers = *wide;
  if (!start.corrections.roundings)
    start.corrections.roundings = std::make_shared<RoundedWeights>(widening.round(narrow));
}

}  // namespace

bool widen_layers(Trials& trials, Widening widening, const Executor& executor) {
  // The weights must leave some room for the noise of the activations.
  constexpr double room_db = 2;
  const PlanInputs given = trials.inputs();
  const Assessment first = trials.assessment();
  const Candidate narrow = trials.candidate();
  PlanInputs start = given;
  const bool integer_io = start.recipe.placement->integer_io;
  const auto activations = [&] {
    return widening.activations ? activation_sources(trials.candidate(), integer_io) : std::vector<NoiseSource>{};
  };

  // Widening all activations shows how far that can go, and so whether weights must be widened too. Those are chosen
  // in this state, since the far larger noise of the activations would hide which of them matter.
  const std::vector<NoiseSource> all = activations();
  if (!all.empty()) trials.adopt(widened(start, Layers(all, start).all, widening));
  // That noise may also have hidden the gain of GPTQ, whose earlier result does not fit the wider layers anyway.
  if (!all.empty() && widening.round && trials.assessment().safe_db < widening.limits->goal_db() + room_db)
    round_again(narrow, start, widening, trials);
  std::vector<Layer> weights;
  if (widening.weights && !integer_io) {
    const double goal_db = widening.limits->goal_db() + (all.empty() ? 0 : room_db);
    weights = widen_to(goal_db, sqnr_limit_db, weight_sources(trials.candidate()), trials, widening, executor);
  }
  if (!all.empty()) {
    const double best_db = trials.assessment().safe_db;
    if (weights.empty() && widening.of_wider_layers.empty()) {
      trials.adopt(start, first);
    } else {
      trials.adopt(widened(start, weights, widening));
    }
    widen_to(std::min(widening.limits->goal_db(), best_db - least_widening_gain_db), best_db, activations(), trials,
             widening, executor);
  }
  if (trials.assessment().safe_db > first.safe_db) return true;
  trials.adopt(given, first);
  return false;
}

}  // namespace onnxquant
