#pragma once

#include "data/sources/input_watch.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Opens the samples of a run for a normalized model, and adds what they do not show by themselves. For a text model
/// whose config states a length, some calibration samples become joined rows up to that length, and the check gets the
/// longest and the shortest input as probes. The result has a `watch`.
SampleSplit open_run_samples(const Model& model, const DataOptions& options, SampleUses uses, Log& log);

/// Lets both models take the float model's rounded sizes, if it has any; see runtime/ort/replayed_sizes.h. It changes
/// the samples and the executor, which from then on only work together.
void replay_rounded_sizes(const Model& model, SampleSplit& samples, Executor& executor);

}  // namespace onnxquant
