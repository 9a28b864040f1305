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

/// Tries row scales, with the setup's rewrites that were dropped before; see quant/placement/row_scales.h. They take
/// a little time in every run, so they are kept only for a clear gain, or one that reaches `goal_db`.
MethodTrial try_row_scales(const MethodSetup& setup, Trials& trials, const Executor& executor, double goal_db);

/// Tries the recipe's accuracy methods one after the other. Each one that does not lower the SQNR on the trial samples
/// is added to `inputs.corrections`. Row scales are tried too, if the result would stay below `least_db` otherwise.
std::vector<MethodTrial> recover_accuracy(PlanInputs& inputs, MethodSetup setup, TrialJudge judge,
                                          const Executor& executor, std::optional<double> least_db = {});

}  // namespace onnxquant
