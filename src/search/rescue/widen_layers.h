#pragma once

#include "search/rescue/layer_ranking.h"
#include "search/rescue/rescue.h"

namespace onnxquant {

/// Returns the format that rescue gives to a layer whose activations are harmful, or nothing if the target has none.
std::optional<NodeOverride> wider_activations(const Recipe& recipe);

struct Widening {
  const RescueLimits* limits = nullptr;
  bool activations = false;  ///< Whether layers may get wider activations.
  bool weights = false;      ///< Whether they may get wider weights.
  Samples ranking_samples;
  std::size_t calibration_samples = 0;  ///< Their number bounds the work of ranking.
  /// It is called after each change of the layers, to fit the bias shifts again. It may be null.
  std::function<void()> refit;
  /// It runs GPTQ for a candidate, and is null if that may not be used.
  std::function<RoundedWeights(const Candidate&)> round;
  RoundedWeights of_wider_layers;  ///< A layer with wider activations may have a weight format of its own.
};

/// Returns `inputs` with wider formats for these layers.
PlanInputs widened(PlanInputs inputs, std::span<const Layer> layers, const Widening& widening);

/// Widens the most harmful layers of the best plan in `trials`, until that reaches the goal or further layers
/// would not help. Returns whether it has changed the plan.
bool widen_layers(Trials& trials, Widening widening, const Executor& executor);

/// Returns a step for each kind of widening that `trials` has and `narrow` has not. Each is measured on top of those
/// before it. A step that has changed only nodes without weights lists none.
std::vector<RescueStep> widening_steps(Trials& trials, const PlanInputs& narrow, double narrow_db);

}  // namespace onnxquant
