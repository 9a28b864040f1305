#pragma once

#include <map>

#include "graph/model.h"
#include "onnxquant/result.h"
#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

struct Preprocessed {
  /// What a model is made of, with its local functions inlined.
  struct Census {
    std::int64_t opset = 0;
    std::map<std::string, std::size_t> operators;
    std::size_t nodes = 0;
    std::size_t tensors = 0;
    std::size_t tensors_with_shape = 0;  ///< Each of whose sizes is a number or has a name.
    bool has_float16_weights = false;
  };

  Job job;
  BeforeAfter<Census> census;
  BeforeAfter<std::uint64_t> size_bytes;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::optional<double> sqnr_db;  ///< Of the worst output, on a random input that both models take.
};

/// Writes the model as calibration would see it.
Preprocessed preprocess_job(Job job, Log& log);

}  // namespace onnxquant
