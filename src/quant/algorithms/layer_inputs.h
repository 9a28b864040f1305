#pragma once

#include <mutex>

#include "base/os/spill_file.h"
#include "model/ops/filters.h"

namespace onnxquant {

/// Some of the vectors that a Conv, Gemm or MatMul multiplies by its weight: rows of its input, or patches. Their Gram
/// matrix can be formed later, under any rescaling and whatever the order of the samples was.
class LayerInputs {
 public:
  /// Keeps up to `per_sample` vectors of each sample, in `spill` unless that is null.
  LayerInputs(Node node, const Filters& filters, std::size_t per_sample, std::shared_ptr<SpillFile> spill);

  /// Several threads may add at once.
  void add(std::size_t sample, std::span<const float> values, const Shape& shape);

  /// Brings the vectors into one piece of memory. Call it once, before `read`.
  void load();

  [[nodiscard]] std::size_t count() const;

  /// Fills `values` with one element of the vectors from `first` on, times `factor`. Elements are ordered by input
  /// channel, then by kernel tap. `load` must have been called.
  void read(std::size_t element, float factor, std::span<float> values, std::size_t first = 0) const;

 private:
  // Holds element 0 of all its vectors, then element 1, and so on. Each value is the top 16 bits of its float32.
  struct Block {
    std::size_t vectors = 0;
    std::vector<std::uint16_t> values;
    std::size_t offset = 0;  // Where the values lie in the spill file.
  };

  Node node_;
  Shape kernel_;
  std::size_t channels_;
  std::size_t per_sample_;
  std::shared_ptr<SpillFile> spill_;
  std::mutex mutex_;
  std::map<std::size_t, std::vector<Block>> samples_;
};

}  // namespace onnxquant
