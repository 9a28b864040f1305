#pragma once

#include <span>
#include <string>
#include <vector>

namespace onnxquant {

/// Splits a command at spaces, as a shell would, with quotes and backslashes; nothing is expanded.
std::vector<std::string> split_command(std::string_view command);

/// Runs a program without a shell, and returns the end of what it wrote to both streams. Fails where it cannot start,
/// does not exit with 0, or is not done in `seconds`; it is then killed with its children.
std::string run_program(std::span<const std::string> words, double seconds);

/// The processor's name, where the system tells it.
std::string processor_name();

}  // namespace onnxquant
