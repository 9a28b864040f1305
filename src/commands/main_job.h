#pragma once

#include "commands/options/arguments.h"
#include "report/outcome.h"

namespace onnx {
class ModelProto;
}

namespace onnxquant {

// If a gate is missed, the report and the plan are still written, and the outcome says so. `reader` may be null.

/// Quantizes from file to file, or from folder to folder. For one model, `arguments` then hold the defaults it got.
Outcome run_main_job(Arguments& arguments, SampleReader* reader, Log& log);

/// Quantizes a model in memory. `output` is assigned last, and only if the gates are met.
Outcome run_main_job(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options,
                     SampleReader* reader, Log& log);

}  // namespace onnxquant
