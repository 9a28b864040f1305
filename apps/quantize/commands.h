#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "pipeline/option_table.h"
#include "support/log.h"

namespace onnxquant {

struct Command {
  std::string_view name;     ///< Empty for the main job.
  std::string_view opening;  ///< Of its --help.
  std::string_view failure;  ///< What an error of the work starts with.
  /// The options that it takes, by their own names or by those of their groups; empty for all.
  std::vector<std::string_view> options;
  void (*run)(const Job& job, Log& log);

  [[nodiscard]] bool takes(const OptionGroup& group, const Option& option) const;
};

/// The main job is the first.
std::span<const Command> commands();

}  // namespace onnxquant
