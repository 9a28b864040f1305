#include "summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "support/escaping.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {

void print_summary(const Job& job, const std::string& text) {
  if (job.quiet) return;
  const bool is_taken = std::ranges::any_of(std::array{job.output, job.report, job.html, job.csv, job.png, job.junit},
                                            is_standard_output);
  std::FILE* stream = is_taken ? stderr : stdout;
  // The files are written, so a reader that has gone away is no failure.
  std::ignore = std::fputs(printable(text).c_str(), stream);
  std::ignore = std::fflush(stream);
}

std::string ratio(double before, double after, std::string_view less, std::string_view more) {
  return after <= before ? fmt::format("{:.2f}x {}", before / after, less)
                         : fmt::format("{:.2f}x {}", after / before, more);
}

std::string size_line(const BeforeAfter<std::uint64_t>& bytes) {
  return fmt::format("Size: {} -> {} ({})\n", byte_size(bytes.before), byte_size(bytes.after),
                     ratio(static_cast<double>(bytes.before), static_cast<double>(bytes.after), "smaller", "larger"));
}

std::string wrote_line(const std::filesystem::path& path) {
  return path.empty() || is_standard_stream(path) ? "" : fmt::format("Wrote {}\n", path.string());
}

}  // namespace onnxquant
