#pragma once

#include "onnxquant/sample_reader.h"
#include "pipeline/job.h"
#include "pipeline/stages.h"
#include "support/log.h"

namespace onnx {
class ModelProto;
}

// A whole run: check the call, load, run the stages, and write. Where the gate is missed, the report and the plan are
// still written, and the outcome says so. `reader` may be null.

namespace onnxquant {

Outcome run_job(Job job, SampleReader* reader, Log& log);

/// From memory to memory. `output` is assigned last.
Outcome run_job(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options, SampleReader* reader,
                Log& log);

}  // namespace onnxquant
