#pragma once

#include <string>

#include "onnxquant/result.h"
#include "pipeline/job.h"

namespace onnxquant {

// Parts that the summaries of several commands share.

/// Prints `text` unless the job is quiet; to standard error where one of its files goes to standard output.
void print_summary(const Job& job, const std::string& text);

/// `2.00x smaller`, with `less` or `more` as the last word.
std::string ratio(double before, double after, std::string_view less, std::string_view more);

std::string size_line(const BeforeAfter<std::uint64_t>& bytes);

/// Empty for no file, and for standard output.
std::string wrote_line(const std::filesystem::path& path);

}  // namespace onnxquant
