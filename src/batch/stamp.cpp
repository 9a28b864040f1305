#include "batch/stamp.h"

#include <algorithm>
#include <array>

#include "batch/digests.h"
#include "batch/entries.h"
#include "support/atomic_write.h"
#include "support/error.h"

namespace onnxquant {
namespace {

StoredHeader header() { return {.format = "onnxquant-batch", .version = 1, .model = "any"}; }

void store(const Job& job, const Json& stamp) {
  write_atomically(std::array{FileContent{.path = stamp_path(job.output), .parts = {Buffer::own(to_text(stamp, 1))}}});
}

}  // namespace

std::filesystem::path stamp_path(const std::filesystem::path& output) {
  return output.parent_path() / fmt::format(".{}.batch", output.filename().string());
}

std::optional<Json> stamped_report(const Job& job, const std::string& inputs, Log& log) {
  const auto exists = [](const std::filesystem::path& path) { return std::filesystem::exists(path); };
  if (!exists(stamp_path(job.output)) || !std::ranges::all_of(written_files(job), exists)) return std::nullopt;
  try {
    Json stamp = read_stored(stamp_path(job.output), header());
    if (stamp["inputs"] == inputs && stamp["outputs"] == digest_of_outputs(job) && stamp["report"].is_object())
      return stamp["report"];
  } catch (const Error& error) {
    log.warn("It is made again, since its last run cannot be checked: {}", error.what());
  }
  return std::nullopt;
}

void reserve_stamp(const Job& job) {
  if (!std::filesystem::exists(stamp_path(job.output))) store(job, to_json(header()));
}

void release_stamp(const Job& job) {
  std::error_code ignored;
  if (!std::filesystem::exists(job.output, ignored)) std::filesystem::remove(stamp_path(job.output), ignored);
}

void write_stamp(const Job& job, const std::string& inputs, const Json& report) {
  Json stamp = to_json(header());
  stamp.update({{"inputs", inputs}, {"outputs", digest_of_outputs(job)}, {"report", report}});
  store(job, stamp);
}

}  // namespace onnxquant
