#pragma once

#include "quant/algorithms/bias_correction.h"
#include "quant/algorithms/gptq.h"
#include "quant/plan/recipe.h"

namespace onnxquant {

/// The search for the channel factors of equalization and smoothing, before it has seen any samples.
struct RewriteSearch {
  std::map<std::string, ChannelAxis> tensors;  ///< Those whose channels it surveys.
  Samples samples;
  Survey survey;
  std::map<std::string, ChannelAxis> bias_outputs;  ///< Their means are measured in the same pass.
  std::function<Rewrites(const Survey&)> find;
};

/// What the accuracy methods need from the float model, so that one pass over the samples can measure it all.
struct MethodSetup {
  Samples trial_samples;  ///< These decide whether a method is kept.
  Samples
      fitting_samples;  ///< The methods learn from these. None is a trial sample, unless there are fewer than 3 in all.
  std::optional<RewriteSearch> search;  ///< It is set until `finish_search` is called.
  Rewrites rewrites;  ///< The results of equalization and smoothing, in the order in which they are tried.
  Samples bias_samples;
  Survey
      bias_means;  ///< Those of the prepared model, if the search for rewrites has made a pass that could measure them.
  std::optional<GptqLayers> gptq_layers;

  // The setup must outlive these observers. The first must have run before `finish_search`.
  std::vector<Observer> survey_observers();
  std::vector<Observer> gptq_observers();
  void finish_search();
};

/// It runs no model, and `prepared` and `placement` must outlive the result. The trial samples come from
/// `held_out`. If that is empty, they are calibration samples that the methods then do not learn from.
MethodSetup set_up_methods(const GraphIndex& prepared, const Recipe& recipe, const Placement& placement,
                           const Samples& samples, const Samples& held_out, const Executor& executor);

}  // namespace onnxquant
