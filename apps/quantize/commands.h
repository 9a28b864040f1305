#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/job.h"
#include "pipeline/option_table.h"
#include "support/log.h"

namespace onnxquant {

struct Command {
  std::string_view name;     ///< Empty for the main job.
  std::string_view purpose;  ///< For the list in the main job's --help.
  std::string_view opening;  ///< Of its own --help.
  std::string_view failure;  ///< What an error of the work starts with.
  /// The options that it takes, by their own names or by those of their groups.
  std::vector<std::string_view> takes;
  /// Those of its groups that it does not take.
  std::vector<std::string_view> leaves_out;
  /// The help of the options that mean something else here than in the main job. A config does not set them,
  /// unless the command `quantizes` too.
  std::map<std::string_view, std::string_view> own_meanings;
  /// The option that a word without a flag stands for.
  std::string_view operand;
  bool quantizes = false;
  void (*run)(const Job& job, Log& log);

  /// With their help for this command.
  [[nodiscard]] std::vector<OptionGroup> option_groups() const;
  [[nodiscard]] bool takes_from_config(std::string_view option) const;
};

/// The main job is the first.
std::span<const Command> commands();

// One in each file. They print what the job of their name did.
void quantize_command(const Job& job, Log& log);
void preprocess_command(const Job& job, Log& log);
void print_command(const Job& job, Log& log);
void select_command(const Job& job, Log& log);
void sample_command(const Job& job, Log& log);
void compare_command(const Job& job, Log& log);
void profile_command(const Job& job, Log& log);
void plot_command(const Job& job, Log& log);
void tune_command(const Job& job, Log& log);
void calibrate_command(const Job& job, Log& log);
void batch_command(const Job& job, Log& log);
void completion_command(const Job& job, Log& log);

}  // namespace onnxquant
