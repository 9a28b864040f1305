#pragma once

#include "search/rescue/simulation.h"
#include "search/trials.h"

// These parts find which layers rescue should widen first: those that do the most harm for what it costs.

namespace onnxquant {

/// One thing that the search can change about a node.
struct Layer {
  std::string node;
  bool is_weight = false;

  auto operator<=>(const Layer&) const = default;
};

/// The layers of some sources, each with the cost of widening it.
struct Layers {
  Layers(std::span<const NoiseSource> sources, const PlanInputs& inputs);

  [[nodiscard]] std::vector<Layer> at(std::span<const std::size_t> positions) const;

  std::vector<Layer> all;
  HarmProblem problem;  ///< Its budget and its way to measure are left to the caller.
};

/// Returns how many runs may be simulated. That costs a few times the calibration, or a few seconds if that is more.
std::size_t ranking_runs(const PlanInputs& inputs, std::size_t calibration_samples);

/// Measures sets of sources in a simulation. Each output counts as much as it suffers in the real model.
class HarmMeter {
 public:
  HarmMeter(const Candidate& candidate, std::span<const NoiseSource> sources, const Assessment& real,
            const Samples& samples, const Executor& executor);

  [[nodiscard]] std::vector<double> measure(std::span<const NoiseSwitches> settings) const;

 private:
  [[nodiscard]] std::vector<Evaluation> evaluate(std::span<const NoiseSwitches> settings) const;

  Simulation simulation_;
  Evaluator evaluator_;
  std::vector<double> weights_;
};

}  // namespace onnxquant
