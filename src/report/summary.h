#pragma once

#include "report/outcome.h"

namespace onnxquant {

/// Returns the text that the main job prints when it ends. `options` must be settled.
std::string main_job_summary(const Outcome& outcome, const Options& options, bool verbose);

/// Returns the few lines for a graph that is judged together with others.
std::string part_summary(const Outcome& outcome);

/// Returns text such as `4.00x smaller`, with `less` or `more` as the last word.
std::string ratio_text(double before, double after, std::string_view less, std::string_view more);

/// Whether a result takes clearly longer. A few microseconds are the cost of calling the runtime, not of the model.
inline bool is_slower(const BeforeAfter<double>& milliseconds) {
  return milliseconds.after > (1.05 * milliseconds.before) + 0.01;
}

/// Returns a line such as `Size: 4.0 MiB -> 1.0 MiB (4.00x smaller)`.
std::string size_line(const BeforeAfter<std::uint64_t>& bytes);

/// Returns a line such as `Wrote model_qdq.onnx`, or nothing for an empty path and for standard output.
std::string wrote_line(const std::filesystem::path& path);

/// Returns the line that says which sizes and preprocessing the run has seen, or nothing if it has read no sample.
std::string inputs_line(const Outcome& outcome);

/// Returns a line for each of --data and --eval-data, with what was found, passed over and used.
std::string data_lines(std::span<const DataUse> data);

}  // namespace onnxquant
