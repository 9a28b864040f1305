#pragma once

#include <tuple>

#include "commands/options/resolve.h"
#include "search/tuner/tune.h"

namespace onnxquant {

// The parsed command line. Only commands/ and the program see it: each command takes its own parts, and hands the
// stages their own options (see stage_options.h).

struct FileOptions {
  std::filesystem::path model;   ///< `-` is standard input.
  std::filesystem::path output;  ///< `-` is standard output.
  std::filesystem::path config;
  bool is_from_folder = false;  ///< Whether `model` is a graph of an export folder that the user has named.
};

struct MessageOptions {
  std::size_t verbose = 0;
  bool quiet = false;
  bool color = true;
};

enum class PrintFormat { summary, nodes, raw, json };
struct PrintOptions {
  PrintFormat format = PrintFormat::summary;
  bool external = true;
};

struct SelectOptions {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

struct CompareOptions {
  std::filesystem::path quantized;
  std::filesystem::path html;
};

enum class PlotKind { profile_op, profile_node };
struct PlotOptions {
  std::filesystem::path profile;
  PlotKind kind = PlotKind::profile_op;
  bool with_shape = false;
  std::filesystem::path csv;
  std::string title;
};

struct BatchOptions {
  std::vector<std::filesystem::path> models;
  std::optional<std::size_t> jobs;
  std::optional<double> timeout;
  bool folders = false;
  bool force = false;
  bool dry_run = false;
  std::filesystem::path junit;
};

enum class Shell { bash, zsh, fish };
/// The user's own measure of a result. A config cannot set these, since it must not start programs.
struct MetricOptions {
  std::string command;
  bool lower_is_better = false;
  std::optional<double> timeout;
};

/// The options that two commands share, or that are the only one of their command.
struct OtherOptions {
  std::filesystem::path png;          ///< It is used by plot and tune.
  std::string shard;                  ///< It is used by batch and calibrate.
  std::optional<std::size_t> repeat;  ///< It is used by profile.
  std::filesystem::path results;      ///< It is used by try.
  std::vector<std::string> program;   ///< The words after `--`, for record and try.
  int exit_status = 0;                ///< Those two set it to that of the program.
  std::optional<Shell> shell;         ///< It is used by completion.
};

/// The value that one source of options, a config file or the flags, gives to an option.
struct Given {
  std::vector<std::string> texts;
  std::string origin;  ///< Where it was given, for messages. It is empty for a flag.
};
using GivenOptions = std::map<std::string, Given, std::less<>>;

/// How `settle` has come by the main job's options.
struct Choice {
  Options given;  ///< The options before the defaults were filled in, which shows what the user has chosen.
  Facts facts;
  std::string reason;  ///< See `Resolved`.
  bool is_tuning = false;
  /// What `tune` and rescue aim at. It is set once a result has missed --max-drop, which they cannot measure
  /// themselves.
  std::optional<double> goal_db;
  std::optional<SampleUses> sample_uses;  ///< What a command that quantizes nothing needs samples for.
  bool has_outer_gate = false;            ///< Whether the model is part of a set that --max-drop judges as a whole.
};

struct Arguments {
  Options options;  ///< The main job's options, which the public library takes too.
  FileOptions files;
  MessageOptions messages;
  PrintOptions print;
  SelectOptions select;
  CompareOptions compare;
  PlotOptions plot;
  TuningOptions tuning;
  BatchOptions batch;
  OtherOptions other;
  MetricOptions metric;
  Choice choice;
  GivenOptions flags;  ///< The flags as they were typed. A batch applies them on top of each model's own config.
};

/// Returns the member of the arguments that has the type `Part`.
template <typename Part>
auto& part_of(auto& arguments) {
  auto& [options, files, messages, print, select, compare, plot, tuning, batch, other, metric, choice, flags] =
      arguments;
  using Wanted = std::conditional_t<std::is_const_v<std::remove_reference_t<decltype(arguments)>>, const Part, Part>;
  return std::get<Wanted&>(
      std::tie(options, files, messages, print, select, compare, plot, tuning, batch, other, metric));
}

}  // namespace onnxquant
