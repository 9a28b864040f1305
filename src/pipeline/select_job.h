#pragma once

#include "graph/model.h"
#include "onnxquant/result.h"
#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

struct Selected {
  Job job;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  BeforeAfter<std::size_t> nodes;
  BeforeAfter<std::uint64_t> size_bytes;
};

/// Writes the subgraph between `job.inputs` and `job.outputs`.
Selected select_job(Job job, Log& log);

}  // namespace onnxquant
