#pragma once

#include "runtime/executor.h"

namespace onnxquant {

/// Returns the harm that each weight does if it alone is rounded, as the `kl_of` the SQNR of what `executor` judges by.
/// `rounded` has for each weight the new values of its initializers. It takes as many of the samples as a fixed number
/// of runs allows.
std::vector<double> measure_harms(Model model, std::span<const Feed> rounded, const Samples& samples,
                                  const Executor& executor);

}  // namespace onnxquant
