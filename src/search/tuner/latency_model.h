#pragma once

#include "base/random.h"
#include "search/tuner/bench.h"

namespace onnxquant {

/// Maps a leaf's pattern and a treatment to the time added to one instance, as a share of the float model's time.
using PatternCosts = std::map<std::pair<std::string, Treatment>, double>;

using Measurements = std::map<Assignment, Measurement>;

/// Models latency as a sum of a cost for each leaf, and one for each link between an integer and a float leaf.
struct Costs {
  PatternCosts patterns;
  double base = 1;
  double per_link = 0;
  double per_share = 0;  ///< It is multiplied by the link's share of the values in all links.

  [[nodiscard]] double of(const Link& link) const { return per_link + (per_share * link.share); }
};

/// Fits the costs to the times of whole models by Bayesian regression. A single leaf is too fast to be timed, but all
/// instances of a pattern share one cost, and each measurement informs all patterns in it. `known` costs, from other
/// models, replace the default prior. With `random`, the result is a draw from the posterior instead of its mean.
Costs fit_costs(const RegionMap& map, std::span<const Treatment> treatments, const Measurements& measurements,
                const PatternCosts& known, Random* random = nullptr);

inline bool is_integer_letter(char letter) { return letter == static_cast<char>(Treatment::usual); }

/// For each treatment, the noise that each leaf adds to the outputs, relative to their signal.
using Sensitivities = std::map<Treatment, std::vector<double>>;

double predicted_noise(const Sensitivities& sensitivities, const Assignment& assignment);

/// Returns the assignment with the least predicted time whose predicted noise is within `noise_limit`. It searches
/// locally, by changing whole regions or the model's start or end. Size breaks ties. Nothing is measured.
Assignment propose(const RegionMap& map, const Costs& costs, const Sensitivities& sensitivities, double noise_limit,
                   const Assignment& best_so_far);

}  // namespace onnxquant
