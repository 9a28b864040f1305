#pragma once

#include "report/outcome.h"

namespace onnxquant {

/// What the main job prints when it ends, for settled options.
std::string main_job_summary(const Outcome& outcome, const Options& options, bool verbose);

/// Such as `Size: 4.0 MiB -> 1.0 MiB (4.00x smaller)`.
std::string size_line(const BeforeAfter<std::uint64_t>& bytes);

/// Such as `Wrote model_qdq.onnx`. It is empty for no file, and for standard output.
std::string wrote_line(const std::filesystem::path& path);

}  // namespace onnxquant
