#pragma once

#include <span>

#include "base/log.h"

namespace onnxquant {

// These functions read and summarize the JSON profiles that ONNX Runtime writes.

/// One call of a kernel.
struct KernelCall {
  std::string node;
  std::string op_type;
  std::string input_shapes;
  double milliseconds = 0;  ///< The call's own time, without the calls in its subgraphs.
  bool in_first_run = false;
  bool is_on_cpu = true;
};

struct Profile {
  std::vector<KernelCall> calls;
  std::size_t runs = 0;
};

/// Escapes the names in a profile. Some ONNX Runtime releases do not, so a quote or a backslash in a name makes the
/// JSON invalid. Valid text is returned unchanged.
std::string repair_profile(std::string text);

/// Whether a profile records any kernel. That of a model with nothing but constants does not.
bool has_kernel_calls(std::string_view text);

/// Parses a profile. Fails on other text, or if no kernel was called. Warns if kernels ran on a GPU.
Profile parse_profile(std::string_view text, Log& log);

struct TimeRow {
  std::string label;
  std::string op_type;
  std::string input_shapes;  ///< It is empty unless the rows are grouped by shape.
  double first_run_ms = 0;
  /// These two are means over the runs after the first, or the first run's values if there is no other.
  double ms_per_run = 0;
  double calls_per_run = 0;
};

struct Grouping {
  bool by_node = false;
  bool with_shape = false;
};

/// Sums the calls into one row for each group, with the slowest first.
std::vector<TimeRow> tabulate(const Profile& profile, Grouping grouping);

}  // namespace onnxquant
