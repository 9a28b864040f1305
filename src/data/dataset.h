#pragma once

#include <filesystem>
#include <functional>

#include "model/tensor/tensor.h"

namespace onnxquant {

/// Samples that are read one at a time, as often as needed. Rising indices are the fastest. Not for several threads.
class Dataset {
 public:
  Dataset() = default;
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;
  virtual ~Dataset() = default;

  [[nodiscard]] virtual std::size_t size() const = 0;

  /// The sample with the names, types and shapes that the model takes.
  virtual Feed read(std::size_t index) = 0;

  /// The same in two steps. What it returns may run on another thread, beside other calls.
  virtual std::function<Feed()> fetch(std::size_t index) {
    return [feed = read(index)] { return feed; };
  }

  /// The warning for a sample that must be skipped. Several threads may ask at once.
  [[nodiscard]] virtual std::optional<std::string> defect(std::size_t /*index*/) const { return std::nullopt; }

  /// For messages: `calib.npz, sample 3`.
  [[nodiscard]] virtual std::string describe(std::size_t index) const = 0;

  /// The files that a sample is made of, one for each member of its batch. Empty where samples share a file.
  [[nodiscard]] virtual std::vector<std::filesystem::path> files(std::size_t /*index*/) const { return {}; }

  /// What to try when the model cannot run on a sample.
  [[nodiscard]] virtual std::string advice() const { return {}; }
};

/// The samples of `main`, each with the further inputs of the sample of `extra` that has its index.
std::unique_ptr<Dataset> joined(std::shared_ptr<Dataset> main, std::shared_ptr<Dataset> extra);

}  // namespace onnxquant
