#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "model/graph/model.h"
#include "onnxquant/sample_reader.h"

namespace onnxquant {

/// The samples of a library caller's reader, which must outlive the data set.
std::unique_ptr<Dataset> caller_samples(SampleReader& reader, std::vector<ValueInfo> inputs, Log& log);

}  // namespace onnxquant
