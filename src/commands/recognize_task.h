#pragma once

#include "commands/options/stage_options.h"

namespace onnxquant {

/// Returns the check for a model that writes text. Without a readable vocabulary it warns, or rejects --labels and
/// --max-drop.
TaskCheck check_of_texts(const Options& options, const DataOptions& data, bool is_speech, Log& log);

/// Returns the task of a graph on its own: the word error rate of a CTC model, or top-1 if there are labels.
/// Rejects --labels and --max-drop where no metric applies.
TaskCheck recognize_task(const Model& model, const Options& options, const DataOptions& data, Log& log);

}  // namespace onnxquant
