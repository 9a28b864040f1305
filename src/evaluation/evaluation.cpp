#include "evaluation/evaluation.h"

#include <algorithm>
#include <numeric>

#include "evaluation/metrics/align.h"
#include "evaluation/metrics/next_token.h"
#include "evaluation/metrics/spectra.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// Where a model gives nothing but probabilities near zero, their error is held against one of about 3%.
constexpr double least_probability_signal = 1e-3;

// The logits of a vocabulary often share an offset that is far larger than their differences. It changes no
// probability, but would count as signal, and so hide the error.
void centre_token_logits(Tensor& logits) {
  constexpr std::int64_t smallest_vocabulary = 1000;
  constexpr float masked_logit = -1e4F;
  if (logits.rank() != 3 || logits.shape().back() < smallest_vocabulary || !is_floating(logits.type())) return;
  std::vector<float> values = to_floats(logits);
  const auto width = static_cast<std::size_t>(logits.shape().back());
  for (std::size_t start = 0; start < values.size(); start += width) {
    const std::span row = std::span(values).subspan(start, width);
    const auto mean = static_cast<float>(std::reduce(row.begin(), row.end(), 0.0) / static_cast<double>(width));
    // A row in which tokens are masked stays as it is.
    if (std::ranges::min(row) <= masked_logit || !std::isfinite(mean)) continue;
    for (float& value : row) value -= mean;
  }
  logits = Tensor::of(logits.shape(), std::move(values));
}

void narrow(Difference& difference, const PartSums& sums, const OutputPart& part) {
  const PartSums::Sum sum = sums.sum_of(part);
  if (sum.count > 0) difference.narrow_to(sum.signal, sum.noise);
}

}  // namespace

SampleComparison::SampleComparison(std::vector<Tensor> expected, std::vector<Tensor> actual,
                                   std::span<const OutputTraits> traits) {
  align_outputs(expected, actual, traits);
  for (std::size_t at = 0; at < expected.size(); ++at) {
    if (at < traits.size() && traits[at].are_logits) {
      centre_token_logits(expected[at]);
      centre_token_logits(actual[at]);
    }
    are_spectra.push_back(replace_waveforms_by_spectra(expected[at], actual[at]));
    Difference& difference = outputs.emplace_back(expected[at], actual[at]);
    if (at < traits.size() && traits[at].has_probabilities && difference.is_floating() && difference.is_measured())
      difference.raise_signal(least_probability_signal);
    parts.emplace_back(expected[at], actual[at]);
    odds.push_back(Odds::of(expected[at], actual[at]));
  }
}

SampleComparison SampleComparison::of_logits(std::span<const Tensor> expected, std::span<const Tensor> actual) {
  SampleComparison found;
  found.outputs = differences(expected, actual);
  found.parts.resize(expected.size());
  found.odds.resize(expected.size());
  found.are_spectra.resize(expected.size());
  for (std::size_t at = 0; at < expected.size(); ++at) {
    if (expected[at].size() == 0 || found.outputs[at].is_broken()) continue;
    const std::size_t rows = expected[at].size() / static_cast<std::size_t>(expected[at].shape().back());
    const NextTokenScores scores(expected[at], actual[at], std::vector<std::int64_t>(rows));
    found.outputs[at].narrow_to(static_cast<double>(rows), static_cast<double>(rows) * scores.kl() / 2);
  }
  return found;
}

void SampleComparison::add(const SampleComparison& other) {
  add_each(outputs, other.outputs);
  parts.resize(other.parts.size());
  for (std::size_t at = 0; at < parts.size(); ++at) parts[at].add(other.parts[at]);
}

Evaluation Evaluation::of(std::vector<SampleComparison> samples) {
  SampleComparison total;
  for (const SampleComparison& sample : samples) total.add(sample);
  Evaluation evaluation{.outputs = total.outputs};
  for (std::size_t at = 0; at < total.outputs.size(); ++at) {
    Difference without_signal = total.outputs[at];
    without_signal.narrow_to(0, 0);
    const auto& part = evaluation.parts.emplace_back(total.parts[at].worst_part(without_signal.signal()));
    evaluation.are_spectra.push_back(
        std::ranges::any_of(samples, [&](const SampleComparison& sample) { return sample.are_spectra[at]; }));
    if (!part) continue;
    narrow(evaluation.outputs[at], total.parts[at], *part);
    for (SampleComparison& sample : samples) narrow(sample.outputs[at], sample.parts[at], *part);
  }
  for (SampleComparison& sample : samples) {
    evaluation.samples.push_back(std::move(sample.outputs));
    evaluation.odds.push_back(std::move(sample.odds));
  }
  return evaluation;
}

void Evaluation::add_probe(std::string name, SampleComparison found, std::optional<std::size_t> index) {
  // The noise of a few values is often four times the usual one by chance, and a few labels show nothing.
  constexpr std::size_t few_values = 64;
  constexpr double chance = 4;
  for (std::size_t at = 0; at < outputs.size(); ++at) {
    Difference& own = found.outputs[at];
    if (parts[at]) narrow(own, found.parts[at], *parts[at]);
    const bool is_few = own.count() < few_values;
    const double share =
        static_cast<double>(own.count()) / static_cast<double>(std::max<std::size_t>(outputs[at].count(), 1));
    if (own.is_floating())
      own.raise_signal((is_few ? chance : 1) * std::max(own.signal(), share * outputs[at].signal()));
    if (!own.is_floating() && is_few) own = {};
  }
  probes.push_back({std::move(name), std::move(found.outputs), index});
}

const Probe* Evaluation::worst_probe(std::size_t output) const {
  const auto db_of_probe = [&](const Probe& probe) { return probe.outputs[output].sqnr_db(); };
  const auto worst = std::ranges::min_element(probes, {}, db_of_probe);
  return worst != probes.end() && db_of_probe(*worst) < outputs[output].sqnr_db() ? &*worst : nullptr;
}

double Evaluation::sqnr_db(std::size_t output) const {
  const Probe* probe = worst_probe(output);
  return (probe ? probe->outputs : outputs)[output].sqnr_db();
}

double Evaluation::worst_sqnr_db(std::size_t first, std::size_t count) const {
  double worst = sqnr_limit_db;
  for (std::size_t output = first; output < first + count; ++output) worst = std::min(worst, sqnr_db(output));
  return worst;
}

bool Evaluation::varies(std::size_t output) const {
  // Less than this share of the values is the rounding of float32.
  constexpr double least_change = 1e-5;
  if (std::ranges::none_of(samples, [&](const auto& sample) { return sample[output].has_signal(); })) return false;
  const auto projection = [&](const std::vector<Difference>& sample) { return sample[output].projection(); };
  const auto [least, most] = std::ranges::minmax_element(samples, {}, projection);
  const double size = std::sqrt(outputs[output].signal() / static_cast<double>(samples.size()));
  return samples.size() == 1 || projection(*most) - projection(*least) > least_change * size;
}

}  // namespace onnxquant
