#pragma once

#include "commands/stages.h"

namespace onnx {
class ModelProto;
}

namespace onnxquant {

// What the main job does around its stages: it settles the arguments, loads, judges the result, and writes. Where the
// gate is missed, the report and the plan are still written, and the outcome says so. `reader` may be null.

enum class Search { none, tuning };

/// From file to file. `arguments` are left with the defaults that were used.
Outcome run_main_job(Arguments& arguments, Search search, SampleReader* reader, Log& log);

/// From memory to memory. `output` is assigned last, and only if the gate is met.
Outcome run_main_job(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options,
                     SampleReader* reader, Log& log);

/// The part that both forms share: the stages, the gate and the advice, for settled arguments.
StagesResult run_and_assess(Model model, Arguments& arguments, const StageOptions& stages, Log& log);

}  // namespace onnxquant
