#include "evaluation/quality.h"

#include <cmath>

#include "base/error.h"
#include "evaluation/task_metric.h"

namespace onnxquant {
namespace {

// The margin is in standard errors. About nine sample sets in ten are then no worse than the figure with its margin.
constexpr double margin = 1.3;
// With a few samples, the error of the estimate has long tails. This is about the 95% point of Student's t for them.
constexpr double margin_for_few = 2.9;
// A probe is one input, made of the same material as the samples. Others of its kind may have twice its noise.
constexpr double probe_margin_db = 3;

double sqnr_less_margin(const Evaluation& evaluation, std::size_t output, double errors) {
  // A few samples may look alike by chance. So the estimate of their spread starts as if two more had been seen whose
  // noise varies by as much as its mean.
  constexpr double imagined_samples = 2;
  const Difference& total = evaluation.outputs[output];
  if (total.is_broken() || total.noise() == 0 || total.signal() == 0) return evaluation.sqnr_db(output);
  const auto count = static_cast<double>(evaluation.samples.size());
  double squares = 0;
  for (const std::vector<Difference>& sample : evaluation.samples)
    squares += std::pow((sample[output].noise() / total.noise()) - (sample[output].signal() / total.signal()), 2);
  const double relative_error =
      std::sqrt(((squares * count) + (imagined_samples / count)) / (count - 1 + imagined_samples));
  double safe_db = total.sqnr_db() - (10 * std::log10(1 + (errors * relative_error)));
  for (const Probe& probe : evaluation.probes)
    safe_db = std::min(safe_db, probe.outputs[output].sqnr_db() - probe_margin_db);
  return safe_db;
}

}  // namespace

double safe_sqnr_db(const Evaluation& evaluation, std::size_t output) {
  return sqnr_less_margin(evaluation, output, margin);
}

double lower_bound_db(const Evaluation& evaluation, std::size_t output) {
  return sqnr_less_margin(evaluation, output, margin_for_few);
}

std::optional<double> expected_sqnr_db(const Evaluation& unseen, const Evaluation& screen, std::size_t output) {
  std::array<Odds, 2> totals;
  for (std::size_t at = 0; const Evaluation* evaluation : {&unseen, &screen}) {
    for (const auto& sample : evaluation->odds) {
      if (!sample[output]) return std::nullopt;
      totals.at(at).add(*sample[output]);
    }
    ++at;
  }
  if (screen.odds.empty() || totals[0].errors == 0) return std::nullopt;
  const auto variance_of = [](const Odds& odds) { return odds.squared_errors / static_cast<double>(odds.errors); };
  const double of_unseen = variance_of(totals[0]);
  totals[0].add(totals[1]);
  // The errors of some inputs are several times those of the others, and a few samples mostly miss those inputs.
  const double missed = 1 + (2 / static_cast<double>(unseen.odds.size()));
  const double variance = missed * std::max(of_unseen, variance_of(totals[0]));
  // Even if all these samples are confident ones, the next may not be. So one more is imagined, with odds of 4 to 1.
  const Tensor doubtful = Tensor::of({1, 2}, std::vector{0.8F, 0.2F});
  const Odds imagined = Odds::of(doubtful, doubtful).value();
  totals[0].add(imagined);
  return db_of(variance * totals[0].response / totals[0].signal);
}

double safe_sqnr_db(const Evaluation& unseen, const Evaluation& screen, std::size_t output) {
  // A few samples of probabilities hold only a few errors in all, so their noise is often twice the expected one.
  constexpr double margin_of_odds_db = 2.5;
  const double own = safe_sqnr_db(unseen, output);
  if (screen.samples.empty()) return own;
  return std::min({own, safe_sqnr_db(screen, output),
                   expected_sqnr_db(unseen, screen, output).value_or(sqnr_limit_db) - margin_of_odds_db});
}

Quality quality_of(const Evaluation& evaluation) {
  Quality quality{.sqnr_db = evaluation.worst_sqnr_db(0, evaluation.outputs.size()), .safe_db = sqnr_limit_db};
  const double errors = evaluation.samples.size() < enough_check_samples ? margin_for_few : margin;
  for (std::size_t output = 0; output < evaluation.outputs.size(); ++output)
    quality.safe_db = std::min(quality.safe_db, sqnr_less_margin(evaluation, output, errors));
  if (!evaluation.top1) return quality;

  const Top1& top1 = *evaluation.top1;
  if (top1.labelled == 0) reject("--labels has none of the samples' files.");
  if (const auto doubt = top1.doubt_about_labels())
    reject("--labels do not fit, so no drop can be measured: {}", *doubt);
  quality.drop = 100 * (top1.reference() - top1.quantized());
  // Each changed prediction could as well have gone the other way, so a gain in accuracy is treated as chance.
  const double chance = 100 * std::sqrt((1 - top1.agreement()) / static_cast<double>(top1.labelled));
  quality.safe_drop = std::max(quality.drop, 0.0) + (margin * chance / 2);
  if (top1.labelled < enough_check_samples) quality.safe_drop = TaskMetric::of(top1).upper_bound_of_drop();
  return quality;
}

double Threshold::load(const Quality& quality) const {
  if (min_sqnr) return std::pow(10, (*min_sqnr - quality.safe_db) / 10);
  // Changed predictions are about proportional to the error's amplitude. The small addition allows a `max_drop` of 0.
  constexpr double slight = 0.01;
  return std::pow((std::max(quality.safe_drop, 0.0) + slight) / (*max_drop + slight), 2);
}

}  // namespace onnxquant
