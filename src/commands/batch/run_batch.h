#pragma once

#include "commands/batch/results.h"
#include "commands/options/arguments.h"

namespace onnxquant {

/// A callback for each model that has finished. Only one thread calls it at a time.
using BatchProgress = std::function<void(const ModelResult& result, std::size_t ended, std::size_t total)>;

struct BatchOutcome {
  std::vector<ModelResult> results;
  std::vector<std::string> earlier_outputs;  ///< The files that were skipped because an earlier run wrote them.
};

/// Runs this program on each model that is not up to date, and writes --report and --junit. A model's failure is
/// recorded in its result, and not thrown.
BatchOutcome run_batch(const Arguments& arguments, Log& log, const BatchProgress& progress);

}  // namespace onnxquant
