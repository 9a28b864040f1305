#include "evaluation/profiling/timing.h"

#include <chrono>
#include <cmath>

namespace onnxquant {
namespace {

// The standard error is estimated from the median absolute deviation.
Timing summarize(std::vector<double> ratios) {
  const double middle = median(ratios);
  for (double& ratio : ratios) ratio = std::abs(ratio - middle);
  const double error = 2 * median(ratios) / std::sqrt(static_cast<double>(ratios.size()));
  return {middle, std::max(error, least_timing_noise * middle)};
}

}  // namespace

double milliseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double milliseconds(const Session& session, const Feed& feed) {
  return milliseconds([&] { std::ignore = session.run(feed); });
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

Contestant running(const Session& session, const Feed& feed) {
  return [&](std::size_t /*round*/) { return milliseconds(session, feed); };
}

Race race(const std::vector<Contestant>& contestants, Effort effort) {
  std::vector<double> of_reference;
  std::vector<std::vector<double>> ratios(contestants.size() - 1);
  double spent = 0;
  for (std::size_t round = 0; round < effort.fewest_rounds || (round < effort.most_rounds && spent < effort.budget_ms);
       ++round) {
    of_reference.push_back(contestants.front()(round));
    spent += of_reference.back();
    for (std::size_t other = 0; other < ratios.size(); ++other) {
      const double taken = contestants[other + 1](round);
      ratios[other].push_back(taken / of_reference.back());
      spent += taken;
    }
  }
  Race result{median(of_reference)};
  std::ranges::transform(ratios, std::back_inserter(result.others), summarize);
  return result;
}

}  // namespace onnxquant
