#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "model/graph/model.h"
#include "onnxquant/sample_reader.h"

namespace onnxquant {

/// Wraps the SampleReader of a library caller as a data set. The reader must outlive the data set.
std::unique_ptr<Dataset> caller_samples(SampleReader& reader, std::vector<ValueInfo> inputs, Log& log);

}  // namespace onnxquant
