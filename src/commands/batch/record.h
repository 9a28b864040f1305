#pragma once

#include "base/json/json_file.h"
#include "commands/options/arguments.h"

namespace onnxquant {

// A batch keeps its state in a hidden record file beside each output. So shards and workers share no file, and a folder
// of results can be moved or cached as it is. docs/files.md has the format.

std::filesystem::path record_path(const std::filesystem::path& output);

/// Returns the stored report if the job is up to date: its outputs are unchanged, and its inputs hash to `inputs`.
std::optional<Json> recorded_report(const Arguments& arguments, const std::string& inputs, Log& log);

/// Writes an empty record for an output that is about to appear among the inputs, so that it is not taken for one.
void reserve_record(const Arguments& arguments);

/// Undoes `reserve_record`, unless the output has appeared.
void release_record(const Arguments& arguments);

/// Returns the model that the job's present output was made from, if that is another file which still exists.
std::optional<std::filesystem::path> other_source_of_output(const Arguments& arguments);

void write_record(const Arguments& arguments, const std::string& inputs, const Json& report);

}  // namespace onnxquant
