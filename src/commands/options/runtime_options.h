#pragma once

#include "runtime/ort/providers.h"

namespace onnxquant {

/// Splits `KEY=VALUE`.
std::pair<std::string, std::string> parse_provider_option(const std::string& text);

/// Returns `options.provider` or `options.verify_provider` with its plug-in and options. If the two differ, those
/// belong to the second, unless that is the CPU.
ExecutionProvider provider_of(const Options& options, Provider provider);

/// Loads the user's runtime if there is one, sets `options.runtime` to its library, and checks the providers.
void settle_runtime(Options& options);

}  // namespace onnxquant
