#include "tuning/assessor.h"

#include <algorithm>
#include <cmath>

#include "analysis/top1.h"
#include "support/error.h"

namespace onnxquant {
namespace {

// In standard errors: about nine sets of samples in ten are then no worse.
constexpr double margin = 1.3;

// The noise is a sum over samples, and where a few of them hold most of it, the next set may hold much more.
double safe_db(const std::vector<std::vector<Difference>>& samples, std::size_t output, const Difference& total) {
  if (total.is_broken() || total.noise() == 0) return total.sqnr_db();
  const auto count = static_cast<double>(samples.size());
  double squares = 0;
  for (const std::vector<Difference>& sample : samples)
    squares += std::pow((sample[output].noise() / total.noise()) - (1 / count), 2);
  const double relative_error = count > 1 ? std::sqrt(squares * count / (count - 1)) : 1;
  return total.sqnr_db() - (10 * std::log10(1 + (margin * relative_error)));
}

}  // namespace

Assessor::Assessor(const Model& reference, const Samples& samples, const Labels* labels, std::size_t threads)
    : judge_(reference, samples, threads), samples_(samples), labels_(labels) {}

Quality Assessor::assess(const Session& candidate) const {
  std::vector<std::vector<Difference>> each(judge_.size());
  std::vector<Top1> answers(judge_.size());
  judge_.run(candidate, [&](std::size_t position, std::span<const Tensor> expected, std::span<const Tensor> actual) {
    each[position] = differences(expected, actual);
    if (!labels_) return;
    const Predictions predicted(expected.front());
    const std::size_t index = samples_.indices[position];
    answers[position] = with_context(samples_.dataset->describe(index), [&] {
      return Top1::of(predicted, Predictions(actual.front()),
                      labels_->of(*samples_.dataset, index, predicted.classes.size()));
    });
  });

  std::vector<Difference> totals;
  for (const std::vector<Difference>& sample : each) add_each(totals, sample);
  Quality quality{.sqnr_db = worst_db(totals), .safe_db = worst_db(totals)};
  for (std::size_t output = 0; output < totals.size(); ++output) {
    if (totals[output].is_floating())
      quality.safe_db = std::min(quality.safe_db, safe_db(each, output, totals[output]));
  }
  if (!labels_) return quality;

  Top1 top1;
  for (const Top1& sample : answers) top1.add(sample);
  if (top1.labelled == 0) reject("--labels has none of the samples' files.");
  quality.drop = 100 * (top1.reference() - top1.quantized());
  // Each changed answer could as well have gone the other way, and a gain is luck.
  const double chance =
      100 * std::sqrt(static_cast<double>(top1.predictions - top1.agreeing)) / static_cast<double>(top1.predictions);
  quality.safe_drop = std::max(quality.drop, 0.0) + (margin * chance / 2);
  return quality;
}

}  // namespace onnxquant
