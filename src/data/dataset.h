#pragma once

#include <filesystem>
#include <functional>

#include "model/tensor/tensor.h"

namespace onnxquant {

/// How many rows or files the user's data has.
struct Tally {
  std::string unit = "sample";
  std::size_t found = 0;
  std::size_t passed_over = 0;  ///< Those that have no text, are damaged, or are in a format that is not read.
  std::size_t tables = 0;       ///< The number of Parquet files that hold them.

  [[nodiscard]] double usable_share() const {
    return found == 0 ? 1 : 1 - (static_cast<double>(passed_over) / static_cast<double>(found));
  }
};

/// Says how a data set has come by its samples.
struct Provenance {
  std::string input;          ///< The input that images, text or recordings go into. It is empty for tensors.
  std::string preprocessing;  ///< What is done to them, in words.
  std::string source;         ///< What has said so, such as a file.
  bool is_guessed = false;    ///< Whether nothing has.
  Tally tally;
};

/// Where a whole image lies in a tensor after it was scaled, in pixels. A crop makes it start before the tensor does.
struct ImagePlace {
  double left = 0;
  double top = 0;
  double width = 1;
  double height = 1;
  /// The size of the part of the tensor that is not padded.
  double filled_width = 1;
  double filled_height = 1;
};

/// A source of samples that can be read any number of times, fastest with increasing indices. It is not thread-safe.
class Dataset {
 public:
  Dataset() = default;
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;
  virtual ~Dataset() = default;

  [[nodiscard]] virtual std::size_t size() const = 0;

  /// Returns a sample with the names, types and shapes that the model takes.
  virtual Feed read(std::size_t index) = 0;

  /// Reads a sample in two steps. The returned function finishes the work, and may run in parallel with other calls.
  virtual std::function<Feed()> fetch(std::size_t index) {
    return [feed = read(index)] { return feed; };
  }

  /// Returns a warning if the sample is damaged and must be skipped. Several threads may call this at once.
  [[nodiscard]] virtual std::optional<std::string> defect(std::size_t /*index*/) const { return std::nullopt; }

  /// Names a sample for messages, as in `calib.npz, sample 3`.
  [[nodiscard]] virtual std::string describe(std::size_t index) const = 0;

  /// Returns the files that a sample is made of, one for each member of its batch, or none if samples share a file.
  [[nodiscard]] virtual std::vector<std::filesystem::path> files(std::size_t /*index*/) const { return {}; }

  /// Returns when a sample was taken, if the samples follow each other in time, so that neighbours may be alike.
  [[nodiscard]] virtual std::optional<std::uint64_t> moment(std::size_t /*index*/) const { return std::nullopt; }

  /// Returns the place of each image of a sample in its tensor, or nothing if the samples are no images.
  [[nodiscard]] virtual std::vector<ImagePlace> places(std::size_t /*index*/) const { return {}; }

  /// Returns advice for the user, for when the model cannot run on a sample.
  [[nodiscard]] virtual std::string advice() const { return {}; }

  [[nodiscard]] virtual Provenance provenance() const { return {}; }
};

/// The base of a data set that changes some of what another one does.
class DatasetView : public Dataset {
 public:
  explicit DatasetView(std::shared_ptr<Dataset> base) : base_(std::move(base)) {}

  [[nodiscard]] std::size_t size() const override { return base_->size(); }
  Feed read(std::size_t index) final { return fetch(index)(); }
  std::function<Feed()> fetch(std::size_t index) override { return base_->fetch(index); }
  [[nodiscard]] std::optional<std::string> defect(std::size_t index) const override { return base_->defect(index); }
  [[nodiscard]] std::string describe(std::size_t index) const override { return base_->describe(index); }
  [[nodiscard]] std::vector<std::filesystem::path> files(std::size_t index) const override {
    return base_->files(index);
  }
  [[nodiscard]] std::optional<std::uint64_t> moment(std::size_t index) const override { return base_->moment(index); }
  [[nodiscard]] std::vector<ImagePlace> places(std::size_t index) const override { return base_->places(index); }
  [[nodiscard]] std::string advice() const override { return base_->advice(); }
  [[nodiscard]] Provenance provenance() const override { return base_->provenance(); }

 private:
  std::shared_ptr<Dataset> base_;
};

/// Returns a data set in which each sample of `main` also has the inputs of the `extra` sample with the same index.
std::unique_ptr<Dataset> joined(std::shared_ptr<Dataset> main, std::shared_ptr<Dataset> extra);

}  // namespace onnxquant
