#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace onnxquant {

/// Splits a command at spaces, as a shell would, with quotes and backslashes; nothing is expanded.
std::vector<std::string> split_command(std::string_view command);

/// Environment variables that a child gets, besides ours or in their place.
using Variables = std::map<std::string, std::string>;

struct ProcessResult {
  std::optional<int> status;  ///< The exit status. Empty if the process did not exit by itself.
  bool was_killed = false;    ///< Whether someone else sent it SIGKILL, as the kernel does when memory runs out.
  bool took_too_long = false;
  std::string how;  ///< How it ended, for messages, such as `exited with 1`.
  std::string out;
  std::string err;
};

/// Runs a program without a shell. After `seconds` it is stopped together with its children, and it never outlives this
/// process. A program that is not found exits with 127, as in a shell.
ProcessResult run_process(std::span<const std::string> words, std::optional<double> seconds,
                          const Variables& variables = {});

/// Runs a program with our own streams and terminal, and passes the signals that would end us on to it. Returns its
/// exit status, or as a shell does, 128 plus the number of the signal that has ended it.
int run_in_our_place(std::span<const std::string> words, const Variables& variables);

/// Like `run_process`, but fails unless the program exits with 0. Returns what it wrote to stdout and stderr.
std::string run_program(std::span<const std::string> words, double seconds);

std::filesystem::path own_program();

}  // namespace onnxquant
