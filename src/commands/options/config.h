#pragma once

#include "commands/options/arguments.h"

namespace onnxquant {

/// A `quant` section, which may be null. Messages start with `where`, and paths are relative to `folder`.
GivenOptions read_section(const nlohmann::ordered_json& section, const std::string& where,
                          const std::filesystem::path& folder, Log& log);

/// The `quant` section of a config file, with its paths made relative to the current folder.
GivenOptions read_config(const std::filesystem::path& path, Log& log);

/// The defaults, then the config that the flags name, then the flags. A config is written for the main job, so other
/// commands say which of its options apply to them.
Arguments resolve_arguments(const GivenOptions& flags, Log& log,
                            const std::function<bool(std::string_view option)>& applies = {});

}  // namespace onnxquant
