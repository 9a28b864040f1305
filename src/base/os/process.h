#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace onnxquant {

/// Splits a command at spaces, as a shell would, with quotes and backslashes; nothing is expanded.
std::vector<std::string> split_command(std::string_view command);

struct ProcessResult {
  std::optional<int> status;  ///< Empty where it did not exit by itself.
  bool was_killed = false;    ///< By someone else, and without warning, as when memory runs out.
  std::string how;            ///< `exited with 1`, for messages.
  std::string out;
  std::string err;
};

/// Runs a program without a shell. After `seconds` it is stopped with its children, and it never outlives this process.
/// A program that is not found exits with 127, as in a shell.
ProcessResult run_process(std::span<const std::string> words, std::optional<double> seconds);

/// The same for one that must exit with 0. Returns what it wrote to both streams.
std::string run_program(std::span<const std::string> words, double seconds);

std::filesystem::path own_program();

}  // namespace onnxquant
