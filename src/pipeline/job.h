#pragma once

#include <cstddef>
#include <filesystem>
#include <map>

#include "onnxquant/options.h"

namespace onnxquant {

enum class PrintFormat { summary, nodes, raw, json };
enum class PlotKind { profile_op, profile_node };
enum class Shell { bash, zsh, fish };

/// What one level, a config or the flags, says of an option.
struct Given {
  std::vector<std::string> texts;
  std::string origin;  ///< For messages; empty for a flag.
};
using GivenOptions = std::map<std::string, Given, std::less<>>;

/// All that flags and config keys can say about one run.
struct Job : Options {
  std::filesystem::path model;   ///< `-` is standard input.
  std::filesystem::path output;  ///< `-` is standard output.
  std::filesystem::path config;
  std::size_t verbose = 0;
  bool quiet = false;
  bool color = true;
  // For the other commands alone.
  PrintFormat format = PrintFormat::summary;
  bool external = true;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::filesystem::path quantized;
  std::string labels;
  std::filesystem::path html;
  std::optional<std::size_t> repeat;
  std::filesystem::path profile;
  PlotKind kind = PlotKind::profile_op;
  bool with_shape = false;
  std::filesystem::path csv;
  std::filesystem::path png;
  std::string title;
  std::optional<double> max_drop;
  std::optional<double> time_limit;
  std::filesystem::path state;
  std::filesystem::path pattern_cache;
  std::filesystem::path baseline;
  std::string latency_command;
  std::optional<double> latency_timeout;
  bool tunes = false;
  std::vector<std::filesystem::path> models;
  std::optional<std::size_t> jobs;
  std::optional<double> timeout;
  std::string shard;
  bool force = false;
  bool dry_run = false;
  std::filesystem::path junit;
  std::optional<Shell> shell;

  /// What was typed. A batch lays it over each model's own config.
  GivenOptions flags;

  /// What follows the model's stem in the default output, where that does not go by the format.
  std::string output_ending;
  /// The Hub repository that the model came from, which stands in for `model_id`.
  std::string repository;

  [[nodiscard]] bool describes_images() const {
    return scale || !mean.empty() || !std.empty() || bgr == true || resize;
  }
};

inline bool is_standard_stream(const std::filesystem::path& path) { return path == "-"; }

}  // namespace onnxquant
