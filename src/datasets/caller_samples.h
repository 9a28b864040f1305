#pragma once

#include <memory>
#include <vector>

#include "datasets/dataset.h"
#include "graph/model.h"
#include "onnxquant/sample_reader.h"
#include "support/log.h"

namespace onnxquant {

/// The samples of a library caller's reader, which must outlive the data set.
std::unique_ptr<Dataset> caller_samples(SampleReader& reader, std::vector<ValueInfo> inputs, Log& log);

}  // namespace onnxquant
