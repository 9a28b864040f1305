#pragma once

#include <string>
#include <string_view>

namespace onnxquant {

/// `text` with control characters but the line break escaped, so that names from a file cannot steer a terminal.
std::string printable(std::string_view text);

/// The same with the line break escaped too, for a name within a line.
std::string one_line(std::string_view text);

/// `text` as one word of a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace onnxquant
