#include "console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <cstdio>
#include <string>

#include "base/formatting/encoding.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

std::shared_ptr<spdlog::logger> make_logger(const std::string& pattern, bool color) {
  const auto mode =
      color && environment_variable("NO_COLOR").empty() ? spdlog::color_mode::automatic : spdlog::color_mode::never;
  auto logger =
      std::make_shared<spdlog::logger>("quantize", std::make_shared<spdlog::sinks::stderr_color_sink_st>(mode));
  logger->set_pattern(pattern);
  return logger;
}

// Indents all lines after the first by the width of `label`.
std::string indented(std::string_view text, std::string_view label) {
  std::string result;
  for (const char c : printable(text)) {
    result += c;
    if (c == '\n') result.append(label.size(), ' ');
  }
  return result;
}

// A closed standard error must not end the run.
void draw(const std::string& text) { std::ignore = std::fputs(text.c_str(), stderr); }

}  // namespace

Console::Console() { configure({}); }

void Console::configure(const MessageOptions& options) {
  problems_ = make_logger("%^%l:%$ %v", options.color);
  steps_ = make_logger("%6o ms  %v", options.color);
  steps_->set_level(options.verbose > 1 ? spdlog::level::debug : spdlog::level::info);
  if (options.verbose == 0) steps_->set_level(spdlog::level::off);
  wants_bar_ = !options.quiet && is_terminal(stderr) && environment_variable("TERM") != "dumb";
  wants_lines_ = !options.quiet && !wants_bar_;
}

Log Console::make_log() {
  return {[this](Log::Level level, std::string_view text) { message(level, text); },
          [this](std::string_view stage, std::size_t done, std::size_t total) { progress(stage, done, total); }};
}

void Console::error(std::string_view text) {
  erase_bar();
  problems_->error(indented(text, "error: "));
}

void Console::message(Log::Level level, std::string_view text) {
  erase_bar();
  if (level == Log::Level::warning) {
    problems_->warn(indented(text, "warning: "));
  } else {
    steps_->log(level == Log::Level::step ? spdlog::level::info : spdlog::level::debug, printable(text));
  }
}

void Console::progress(std::string_view stage, std::size_t done, std::size_t total) {
  constexpr std::size_t width = 24;
  constexpr auto pause = std::chrono::milliseconds(100);
  constexpr auto pause_between_lines = std::chrono::seconds(10);
  const auto now = std::chrono::steady_clock::now();
  if (done == 0) stage_start_ = last_drawn_ = now;
  if (done == total) erase_bar();
  const bool is_line_due = wants_lines_ && now - last_line_ >= pause_between_lines;
  if (done == 0 || done == total || !(is_line_due || (wants_bar_ && now - last_drawn_ >= pause))) return;

  const double elapsed = std::chrono::duration<double>(now - stage_start_).count();
  const double left = elapsed * static_cast<double>(total - done) / static_cast<double>(done);
  if (is_line_due) {
    last_line_ = now;
    return draw(fmt::format("{}: {}/{}, {:.0f} s left\n", stage, done, total, left));
  }
  draw(fmt::format("\r{} [{:<{}}] {}/{}, {:.0f} s left\x1b[K", stage, std::string(width * done / total, '='), width,
                   done, total, left));
  bar_shown_ = true;
  last_drawn_ = now;
}

void Console::erase_bar() {
  if (std::exchange(bar_shown_, false)) draw("\r\x1b[K");
}

}  // namespace onnxquant
