#pragma once

#include "data/sources/model_source.h"
#include "onnxquant/options.h"
#include "onnxquant/sample_reader.h"

namespace onnxquant {

/// The flags that describe how images become tensors.
struct ImageOptions {
  std::optional<double> scale;
  std::vector<double> mean;
  std::vector<double> std;
  std::optional<bool> bgr;
  std::optional<Resize> resize;

  [[nodiscard]] bool states_levels() const { return scale || !mean.empty() || !std.empty(); }
  [[nodiscard]] bool any() const { return states_levels() || bgr == true || resize; }
};

inline constexpr std::size_t default_data_samples = 256;
inline constexpr std::size_t most_held_out = 32;

/// Returns how many rows or files of a large data set are read, for this value of --samples.
inline std::size_t rows_for(std::optional<std::size_t> samples) {
  return samples.value_or(default_data_samples) + most_held_out;
}

/// Where samples come from, and how they are made. Most fields are the flags of the same name.
struct DataOptions {
  std::filesystem::path data;
  SampleReader* reader = nullptr;  ///< A library caller's reader, which is used instead of `data`.
  std::filesystem::path eval_data;
  std::optional<std::size_t> samples;
  std::uint64_t seed = 0;
  std::string task;
  std::string model_id;
  ModelOrigin origin;  ///< Where to look for the preprocessor if `model_id` is empty.
  ImageOptions images;
  std::vector<std::string> text_column;
  std::vector<std::string> input;
  std::vector<std::string> dim;
  std::string labels;
  std::size_t threads = 1;
  bool splits_pairs = false;  ///< See `TextEncoder`.
};

}  // namespace onnxquant
