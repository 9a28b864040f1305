#pragma once

#include "quant/algorithms/methods.h"
#include "search/trials.h"

namespace onnxquant {

enum class AccuracyMethod { equalize, smooth, gptq, bias_correction };

/// Returns the methods that are switched on, in the order in which they are tried.
std::vector<AccuracyMethod> listed(const Methods& methods);

/// Fits one method of `setup` to the best plan of `trials`, which keeps it if it gains `least_gain_db` or more.
MethodTrial try_method(AccuracyMethod method, MethodSetup& setup, Trials& trials, const Executor& executor,
                       double least_gain_db = 0);

/// Tries the recipe's accuracy methods one after the other. Each one that does not lower the SQNR on the trial samples
/// is added to `inputs.corrections`.
std::vector<MethodTrial> recover_accuracy(PlanInputs& inputs, MethodSetup setup, const Executor& executor);

}  // namespace onnxquant
