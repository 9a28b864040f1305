#pragma once

#include <memory>

#include "data/dataset.h"

namespace onnxquant {

/// The samples of `main`, each with the further inputs of the sample of `extra` that has its index.
std::unique_ptr<Dataset> joined(std::shared_ptr<Dataset> main, std::shared_ptr<Dataset> extra);

}  // namespace onnxquant
