#pragma once

#include <cstddef>
#include <filesystem>

#include "onnxquant/options.h"

namespace onnxquant {

/// All that flags and config keys can say about one run.
struct Job : Options {
  std::filesystem::path model;   ///< `-` is standard input.
  std::filesystem::path output;  ///< `-` is standard output.
  std::filesystem::path config;
  std::size_t verbose = 0;
  bool quiet = false;
  bool color = true;
  /// The Hub repository that the model came from, which stands in for `model_id`.
  std::string repository;

  [[nodiscard]] bool describes_images() const {
    return scale || !mean.empty() || !std.empty() || bgr == true || resize;
  }
};

inline bool is_standard_stream(const std::filesystem::path& path) { return path == "-"; }

}  // namespace onnxquant
