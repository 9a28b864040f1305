#include "evaluation/quality.h"

#include <cmath>

#include "base/error.h"

namespace onnxquant {
namespace {

// The margin is in standard errors. About nine sample sets in ten are then no worse than the figure with its margin.
constexpr double margin = 1.3;

// Returns an output's SQNR less a margin. If a few samples hold most of the noise, another set may hold much more.
double safe_sqnr_db(const Evaluation& evaluation, std::size_t output) {
  const Difference& total = evaluation.outputs[output];
  if (total.is_broken() || total.noise() == 0) return total.sqnr_db();
  const auto count = static_cast<double>(evaluation.samples.size());
  double squares = 0;
  for (const std::vector<Difference>& sample : evaluation.samples)
    squares += std::pow((sample[output].noise() / total.noise()) - (1 / count), 2);
  const double relative_error = count > 1 ? std::sqrt(squares * count / (count - 1)) : 1;
  return total.sqnr_db() - (10 * std::log10(1 + (margin * relative_error)));
}

}  // namespace

Quality quality_of(const Evaluation& evaluation) {
  Quality quality{.sqnr_db = worst_db(evaluation.outputs), .safe_db = worst_db(evaluation.outputs)};
  for (std::size_t output = 0; output < evaluation.outputs.size(); ++output) {
    if (evaluation.outputs[output].is_floating())
      quality.safe_db = std::min(quality.safe_db, safe_sqnr_db(evaluation, output));
  }
  if (!evaluation.top1) return quality;

  const Top1& top1 = *evaluation.top1;
  if (top1.labelled == 0) reject("--labels has none of the samples' files.");
  quality.drop = 100 * (top1.reference() - top1.quantized());
  // Each changed prediction could as well have gone the other way, so a gain in accuracy is treated as chance.
  const double chance =
      100 * std::sqrt(static_cast<double>(top1.predictions - top1.agreeing)) / static_cast<double>(top1.predictions);
  quality.safe_drop = std::max(quality.drop, 0.0) + (margin * chance / 2);
  return quality;
}

double Threshold::load(const Quality& quality) const {
  if (min_sqnr) return std::pow(10, (*min_sqnr - quality.safe_db) / 10);
  // Changed predictions are about proportional to the error's amplitude. The small addition allows a `max_drop` of 0.
  constexpr double slight = 0.01;
  return std::pow((std::max(quality.safe_drop, 0.0) + slight) / (*max_drop + slight), 2);
}

}  // namespace onnxquant
