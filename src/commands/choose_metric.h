#pragma once

#include "commands/options/stage_options.h"

// Finds the metric by which a model's own field judges it, from its outputs, its metadata, its config and --task.

namespace onnxquant {

/// Returns the config.json beside a model, or an empty object.
Json config_beside(const DataOptions& data, Log& log);

/// Whether a graph on its own has a metric that needs no labels.
bool has_own_metric(const Model& model, const DataOptions& data, Log& log);

/// Returns the check for a model that writes text from these inputs. Without a readable vocabulary it warns, or rejects
/// --labels and --max-drop.
TaskCheck check_of_texts(const Options& options, const DataOptions& data, std::span<const ValueInfo> inputs, Log& log);

/// Returns the check for a graph on its own, and changes `data` if that needs its samples in another form. Rejects
/// --labels and --max-drop where no metric applies.
TaskCheck recognize_task(const Model& model, const Options& options, DataOptions& data, Log& log);

}  // namespace onnxquant
