#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "model/graph/model.h"

namespace onnxquant {

struct RandomOptions {
  std::size_t size = 0;
  std::uint64_t seed = 0;
  std::span<const std::string> inputs;  ///< The values of --input.
  std::span<const std::string> dims;    ///< The values of --dim.
};

/// Creates random inputs for a normalized model. A sample depends only on the seed and on its index.
std::unique_ptr<Dataset> random_samples(const Model& model, const RandomOptions& options, Log& log);

}  // namespace onnxquant
