#pragma once

#include "report/outcome.h"

namespace onnxquant {

/// Returns the text that the main job prints when it ends. `options` must be settled.
std::string main_job_summary(const Outcome& outcome, const Options& options, bool verbose);

/// Returns a line such as `Size: 4.0 MiB -> 1.0 MiB (4.00x smaller)`.
std::string size_line(const BeforeAfter<std::uint64_t>& bytes);

/// Returns a line such as `Wrote model_qdq.onnx`, or nothing for an empty path and for standard output.
std::string wrote_line(const std::filesystem::path& path);

}  // namespace onnxquant
