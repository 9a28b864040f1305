#pragma once

#include <spdlog/fwd.h>

#include <chrono>
#include <memory>
#include <string_view>

#include "base/log.h"
#include "commands/options/arguments.h"

namespace onnxquant {

/// Prints messages and the progress bar to standard error.
class Console {
 public:
  Console();

  void configure(const MessageOptions& options);

  /// Returns a log that prints to this console, which must outlive it.
  Log make_log();

  void error(std::string_view text);

 private:
  void message(Log::Level level, std::string_view text);
  void progress(std::string_view stage, std::size_t done, std::size_t total);
  void erase_bar();

  std::shared_ptr<spdlog::logger> problems_;
  std::shared_ptr<spdlog::logger> steps_;
  // Without a terminal, as in a CI log, a long run shows its progress by a line now and then.
  bool wants_lines_ = false;
  std::chrono::steady_clock::time_point last_line_ = std::chrono::steady_clock::now();
  bool wants_bar_ = false;
  bool bar_shown_ = false;
  std::chrono::steady_clock::time_point stage_start_;
  std::chrono::steady_clock::time_point last_drawn_;
};

}  // namespace onnxquant
