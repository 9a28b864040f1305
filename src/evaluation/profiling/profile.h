#pragma once

#include <span>

#include "base/log.h"

namespace onnxquant {

// ONNX Runtime's profiles.

/// One call of a kernel.
struct KernelCall {
  std::string node;
  std::string op_type;
  std::string input_shapes;
  double milliseconds = 0;  ///< Without the calls in its subgraphs.
  bool in_first_run = false;
};

struct Profile {
  std::vector<KernelCall> calls;
  std::size_t runs = 0;
};

/// Some releases write names into a profile as they are, which a quote or a backslash makes invalid JSON.
/// Returns valid text unchanged.
std::string repair_profile(std::string text);

/// A model of nothing but constants runs no kernel.
bool has_kernel_calls(std::string_view text);

/// Fails on text that is no profile, or has no kernel's call. It warns where kernels ran on a GPU.
Profile parse_profile(std::string_view text, Log& log);

struct TimeRow {
  std::string label;
  std::string op_type;
  std::string input_shapes;  ///< Empty unless shapes are kept apart.
  double first_run_ms = 0;
  /// These two are means over the later runs, or the first run's where it is the only one.
  double ms_per_run = 0;
  double calls_per_run = 0;
};

struct Grouping {
  bool by_node = false;
  bool with_shape = false;
};

/// The slowest comes first.
std::vector<TimeRow> tabulate(const Profile& profile, Grouping grouping);

}  // namespace onnxquant
