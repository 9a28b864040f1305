#pragma once

#include "commands/stages.h"

namespace onnx {
class ModelProto;
}

namespace onnxquant {

// The main job wraps its stages: it settles the arguments, loads the model, assesses the result, and writes the files.
// If --min-sqnr is missed, the report and the plan are still written, and the outcome says so. `reader` may be null.

enum class Search { none, tuning };

/// Quantizes from file to file. Afterwards, `arguments` holds the defaults that were used.
Outcome run_main_job(Arguments& arguments, Search search, SampleReader* reader, Log& log);

/// Quantizes a model in memory. `output` is assigned last, and only if --min-sqnr is met.
Outcome run_main_job(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options,
                     SampleReader* reader, Log& log);

/// Runs the stages, checks --min-sqnr and gives advice, for settled arguments. Both forms above use it.
StagesResult run_and_assess(Model model, Arguments& arguments, const StageOptions& stages, Log& log);

}  // namespace onnxquant
