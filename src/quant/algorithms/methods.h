#pragma once

#include "quant/algorithms/bias_correction.h"
#include "quant/algorithms/gptq.h"
#include "quant/plan/recipe.h"

namespace onnxquant {

/// The part of the accuracy methods' work that comes before calibration, so that calibration can measure the rescaled
/// tensors and gather GPTQ's inputs in the same pass.
struct MethodSetup {
  Samples trial_samples;  ///< These decide whether a method is kept.
  Samples
      fitting_samples;  ///< The methods learn from these. None is a trial sample, unless there are fewer than 3 in all.
  Rewrites rewrites;    ///< The results of equalization and smoothing, in the order in which they are tried.
  Samples bias_samples;
  Survey
      bias_means;  ///< Those of the prepared model, if the search for rewrites has made a pass that could measure them.
  std::optional<GptqLayers> gptq_layers;

  /// Returns the observers that the calibration pass must run. The setup must outlive them.
  std::vector<Observer> observers();
};

/// Searches for the channel factors of equalization and smoothing if the recipe uses them. The trial samples come from
/// `held_out`. If that is empty, they are calibration samples that the methods then do not learn from.
MethodSetup set_up_methods(const GraphIndex& prepared, const Recipe& recipe, const Placement& placement,
                           const Samples& samples, const Samples& held_out, const Executor& executor);

}  // namespace onnxquant
