#pragma once

#include "base/json/json.h"
#include "commands/options/arguments.h"

namespace onnxquant {

/// Reads a `quant` section, which may be null. Messages start with `where`, and paths are relative to `folder`.
GivenOptions read_section(const Json& section, const std::string& where, const std::filesystem::path& folder, Log& log);

/// Reads the `quant` section of a config file, and makes its paths relative to the current folder.
GivenOptions read_config(const std::filesystem::path& path, Log& log);

/// Starts from the defaults, applies the config that the flags name, and then the flags. A config is written for the
/// main job, so other commands pass `applies` to say which of its options they take.
Arguments resolve_arguments(const GivenOptions& flags, Log& log,
                            const std::function<bool(std::string_view option)>& applies = {});

/// Rejects a gate among the keys of an object that holds a "quant" section, or should.
void refuse_stray_gates(const Json& owner, const std::string& where);

}  // namespace onnxquant
