#pragma once

#include <optional>

#include "base/json/json_file.h"
#include "base/log.h"
#include "commands/options/arguments.h"

namespace onnxquant {

// What a batch remembers lies in a hidden file beside each output. So shards and workers share no file, and a folder of
// results can be moved or cached as it is. docs/files.md has the format.

std::filesystem::path stamp_path(const std::filesystem::path& output);

/// The report of the run that made the job's outputs, if those are still as it wrote them, and from these `inputs`.
std::optional<Json> stamped_report(const Arguments& arguments, const std::string& inputs, Log& log);

/// Marks an output that is about to appear among the inputs, so that nobody takes it for one.
void reserve_stamp(const Arguments& arguments);

/// Undoes that, unless the output has appeared.
void release_stamp(const Arguments& arguments);

void write_stamp(const Arguments& arguments, const std::string& inputs, const Json& report);

}  // namespace onnxquant
