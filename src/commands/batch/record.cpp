#include "commands/batch/record.h"

#include "base/os/atomic_write.h"
#include "commands/batch/digests.h"
#include "commands/batch/entries.h"
#include "commands/files.h"

namespace onnxquant {
namespace {

StoredHeader header() { return {.format = "onnxquant-batch", .version = 1, .model = "any"}; }

void store(const Arguments& arguments, const Json& record) {
  write_file(record_path(arguments.files.output), to_text(record, 1));
}

}  // namespace

std::filesystem::path record_path(const std::filesystem::path& output) {
  return output.parent_path() / fmt::format(".{}.batch", output.filename().string());
}

std::optional<Json> recorded_report(const Arguments& arguments, const std::string& inputs, Log& log) {
  const auto exists = [](const std::filesystem::path& path) { return std::filesystem::exists(path); };
  if (!exists(record_path(arguments.files.output)) || !std::ranges::all_of(written_files(arguments), exists))
    return std::nullopt;
  try {
    Json record = read_stored(record_path(arguments.files.output), header());
    if (record["inputs"] == inputs && record["outputs"] == digest_of_outputs(arguments) && record["report"].is_object())
      return record["report"];
  } catch (const Error& error) {
    log.warn("It is made again, since its last run cannot be checked: {}", error.what());
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> other_source_of_output(const Arguments& arguments) {
  if (!std::filesystem::exists(arguments.files.output)) return std::nullopt;
  try {
    const Json source = read_stored(record_path(arguments.files.output), header())["source"];
    if (!source.is_string()) return std::nullopt;
    const auto path =
        std::filesystem::weakly_canonical(full_path(arguments.files.output).parent_path() / source.get<std::string>());
    const bool is_same = path == std::filesystem::weakly_canonical(full_path(arguments.files.model));
    return is_same || !std::filesystem::exists(path) ? std::nullopt : std::optional(path);
  } catch (const std::exception&) {
    // A source that cannot be examined is as good as gone, and `recorded_report` warns of a damaged record.
    return std::nullopt;
  }
}

void reserve_record(const Arguments& arguments) {
  if (!std::filesystem::exists(record_path(arguments.files.output))) store(arguments, to_json(header()));
}

void release_record(const Arguments& arguments) {
  std::error_code ignored;
  if (!std::filesystem::exists(arguments.files.output, ignored))
    std::filesystem::remove(record_path(arguments.files.output), ignored);
}

void write_record(const Arguments& arguments, const std::string& inputs, const Json& report) {
  Json record = to_json(header());
  const auto source =
      std::filesystem::proximate(full_path(arguments.files.model), full_path(arguments.files.output).parent_path());
  record.update({{"source", source.generic_string()},
                 {"inputs", inputs},
                 {"outputs", digest_of_outputs(arguments)},
                 {"report", report}});
  store(arguments, record);
}

}  // namespace onnxquant
