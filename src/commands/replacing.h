#pragma once

#include "commands/options/arguments.h"

// The one rule for replacing files: a command replaces a file only if the user has named that very path as an output,
// or if quantize wrote it. It never replaces an input. `check_paths` holds the named paths against the inputs, and
// `OutputFolder` keeps the record of a folder. The rest is here, and each function throws a usage error.

namespace onnxquant {

/// Adds the entry to a model's metadata by which a later run knows it as a result.
void mark_as_quantized(Model& model);

/// Rejects an `output` whose name was derived from `model`, if somebody else's file has that name.
void check_default_output(const std::filesystem::path& output, const std::filesystem::path& model);

/// Whether the model in a file has weights in the sidecar with this name.
bool reads_sidecar(const std::filesystem::path& model, const std::string& name);

/// Returns another model that needs the sidecar of `output`, such as an earlier result that was renamed, or else an
/// empty path.
std::filesystem::path other_reader_of_sidecar(const std::filesystem::path& output);

/// Rejects an output that is a file of the export at `root`, unless that is an earlier report, plan or the like.
void protect_export(const Arguments& arguments, const std::filesystem::path& root);

}  // namespace onnxquant
