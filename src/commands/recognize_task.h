#pragma once

#include "commands/options/stage_options.h"

namespace onnxquant {

/// Loads --labels for the samples that the check uses. Returns null if there are none.
std::shared_ptr<const Labels> labels_for_check(const Options& options, Labels::Kind kind);

/// Gives the stages of one model its task metric: the word error rate of a CTC model, or top-1 if there are labels.
/// Rejects --labels and --max-drop where no metric applies.
void recognize_task(const Model& model, const Options& options, StageOptions& stages, Log& log);

}  // namespace onnxquant
