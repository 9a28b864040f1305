#include "commands/batch/stamp.h"

#include <algorithm>
#include <array>

#include "base/os/atomic_write.h"
#include "commands/batch/digests.h"
#include "commands/batch/entries.h"

namespace onnxquant {
namespace {

StoredHeader header() { return {.format = "onnxquant-batch", .version = 1, .model = "any"}; }

void store(const Arguments& arguments, const Json& stamp) {
  write_file(stamp_path(arguments.files.output), to_text(stamp, 1));
}

}  // namespace

std::filesystem::path stamp_path(const std::filesystem::path& output) {
  return output.parent_path() / fmt::format(".{}.batch", output.filename().string());
}

std::optional<Json> stamped_report(const Arguments& arguments, const std::string& inputs, Log& log) {
  const auto exists = [](const std::filesystem::path& path) { return std::filesystem::exists(path); };
  if (!exists(stamp_path(arguments.files.output)) || !std::ranges::all_of(written_files(arguments), exists))
    return std::nullopt;
  try {
    Json stamp = read_stored(stamp_path(arguments.files.output), header());
    if (stamp["inputs"] == inputs && stamp["outputs"] == digest_of_outputs(arguments) && stamp["report"].is_object())
      return stamp["report"];
  } catch (const Error& error) {
    log.warn("It is made again, since its last run cannot be checked: {}", error.what());
  }
  return std::nullopt;
}

void reserve_stamp(const Arguments& arguments) {
  if (!std::filesystem::exists(stamp_path(arguments.files.output))) store(arguments, to_json(header()));
}

void release_stamp(const Arguments& arguments) {
  std::error_code ignored;
  if (!std::filesystem::exists(arguments.files.output, ignored))
    std::filesystem::remove(stamp_path(arguments.files.output), ignored);
}

void write_stamp(const Arguments& arguments, const std::string& inputs, const Json& report) {
  Json stamp = to_json(header());
  stamp.update({{"inputs", inputs}, {"outputs", digest_of_outputs(arguments)}, {"report", report}});
  store(arguments, stamp);
}

}  // namespace onnxquant
