#pragma once

#include <cstddef>
#include <string>

#include "tensor/tensor.h"

namespace onnxquant {

/// Samples that are read one at a time, as often as needed. Rising indices are the fastest. Not for several threads.
class Dataset {
 public:
  Dataset() = default;
  Dataset(const Dataset&) = delete;
  Dataset(Dataset&&) = delete;
  Dataset& operator=(const Dataset&) = delete;
  Dataset& operator=(Dataset&&) = delete;
  virtual ~Dataset() = default;

  [[nodiscard]] virtual std::size_t size() const = 0;

  /// The sample with the names, types and shapes that the model takes.
  virtual Feed read(std::size_t index) = 0;

  /// For messages: `calib.npz, sample 3`.
  [[nodiscard]] virtual std::string describe(std::size_t index) const = 0;

  /// What to try when the model cannot run on a sample.
  [[nodiscard]] virtual std::string advice() const { return {}; }
};

}  // namespace onnxquant
