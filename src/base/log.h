#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxquant {

/// Receives the messages and progress of a run, and passes them to its sinks. It prints nothing by itself, and keeps
/// the warnings for the report. Use it from one thread at a time.
class Log {
 public:
  enum class Level { warning, step, detail };
  using MessageSink = std::function<void(Level, std::string_view text)>;
  using ProgressSink = std::function<void(std::string_view stage, std::size_t done, std::size_t total)>;

  Log() = default;
  Log(MessageSink messages, ProgressSink progress) : messages_(std::move(messages)), progress_(std::move(progress)) {}

  /// Logs a warning, unless the same text has been logged before.
  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    std::string text = fmt::format(format, std::forward<Args>(args)...);
    if (std::ranges::find(warnings_, text) != warnings_.end()) return;
    if (messages_) messages_(Level::warning, text);
    warnings_.push_back(std::move(text));
  }

  /// Logs one line about a stage of the run.
  template <typename... Args>
  void step(fmt::format_string<Args...> format, Args&&... args) {
    if (messages_) messages_(Level::step, fmt::format(format, std::forward<Args>(args)...));
  }

  /// Logs one line about a single pass, node or tensor.
  template <typename... Args>
  void detail(fmt::format_string<Args...> format, Args&&... args) {
    if (messages_) messages_(Level::detail, fmt::format(format, std::forward<Args>(args)...));
  }

  /// Work whose `stage` is empty is part of something larger, and shows no progress of its own.
  void progress(std::string_view stage, std::size_t done, std::size_t total) {
    if (progress_ && !stage.empty()) progress_(stage, done, total);
  }

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  MessageSink messages_;
  ProgressSink progress_;
  std::vector<std::string> warnings_;
};

}  // namespace onnxquant
