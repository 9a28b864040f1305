#pragma once

#include "commands/batch/results.h"
#include "commands/options/arguments.h"

namespace onnxquant {

/// Is told of each model that has ended, by one thread at a time.
using BatchProgress = std::function<void(const ModelResult& result, std::size_t ended, std::size_t total)>;

struct BatchOutcome {
  std::vector<ModelResult> results;
  std::vector<std::string> earlier_outputs;  ///< They were not taken as inputs.
};

/// Runs this program on each model that is not up to date, and writes --report and --junit. A model's failure is in its
/// result.
BatchOutcome run_batch(const Arguments& arguments, Log& log, const BatchProgress& progress);

}  // namespace onnxquant
