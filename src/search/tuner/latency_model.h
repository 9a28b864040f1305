#pragma once

#include "base/random.h"
#include "search/tuner/bench.h"

namespace onnxquant {

/// What a treatment adds to the time of one instance of a leaf's pattern, as a share of the float model's time.
using PatternCosts = std::map<std::pair<std::string, Treatment>, double>;

using Measurements = std::map<Assignment, Measurement>;

/// A model's time as a sum: a cost for each leaf, and one for each link on which integers meet floats.
struct Costs {
  PatternCosts patterns;
  double base = 1;
  double per_link = 0;
  double per_share = 0;  ///< Of the values that the link carries.

  [[nodiscard]] double of(const Link& link) const { return per_link + (per_share * link.share); }
};

/// Explains the times of whole models by Bayesian regression. A single leaf is too fast to be timed, but all instances
/// of a pattern share one cost, and each measurement says something about all patterns in it. `known` costs, from other
/// models, take the place of a guess. With `random`, the result is drawn from what is still plausible.
Costs fit_costs(const RegionMap& map, std::span<const Treatment> treatments, const Measurements& measurements,
                const PatternCosts& known, Random* random = nullptr);

inline bool is_integer_letter(char letter) { return letter == static_cast<char>(Treatment::usual); }

/// For each treatment, what each leaf adds to the outputs' noise, against their signal.
using Sensitivities = std::map<Treatment, std::vector<double>>;

double predicted_noise(const Sensitivities& sensitivities, const Assignment& assignment);

/// The assignment with the least predicted time whose predicted noise is within `noise_limit`, as far as changing whole
/// regions, and the model's start or end, finds it. Size breaks ties. Nothing is measured.
Assignment propose(const RegionMap& map, const Costs& costs, const Sensitivities& sensitivities, double noise_limit,
                   const Assignment& best_so_far);

}  // namespace onnxquant
