#pragma once

#include "base/json/json_file.h"
#include "commands/options/arguments.h"

namespace onnxquant {

// What a batch remembers lies in a hidden file beside each output. So shards and workers share no file, and a folder of
// results can be moved or cached as it is. docs/files.md has the format.

std::filesystem::path record_path(const std::filesystem::path& output);

/// The report of the run that made the job's outputs, if those are still as it wrote them, and from these `inputs`.
std::optional<Json> recorded_report(const Arguments& arguments, const std::string& inputs, Log& log);

/// Marks an output that is about to appear among the inputs, so that nobody takes it for one.
void reserve_record(const Arguments& arguments);

/// Undoes that, unless the output has appeared.
void release_record(const Arguments& arguments);

void write_record(const Arguments& arguments, const std::string& inputs, const Json& report);

}  // namespace onnxquant
