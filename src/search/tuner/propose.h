#pragma once

#include "search/tuner/latency_model.h"

namespace onnxquant {

/// For each treatment, what each leaf adds to the outputs' noise, against their signal.
using Sensitivities = std::map<Treatment, std::vector<double>>;

double predicted_noise(const Sensitivities& sensitivities, const Assignment& assignment);

/// The assignment with the least predicted time whose predicted noise is within `noise_limit`, as far as changing whole
/// regions, and the model's start or end, finds it. Size breaks ties. Nothing is measured.
Assignment propose(const RegionMap& map, const Costs& costs, const Sensitivities& sensitivities, double noise_limit,
                   const Assignment& best_so_far);

}  // namespace onnxquant
