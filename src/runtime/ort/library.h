#pragma once

#include <filesystem>
#include <string>

// ONNX Runtime is opened at run time, so that users can bring their own. One process has one runtime.
namespace onnxquant {

/// The version of the C API that is used, which is that of release 1.22. Nothing newer may be called.
inline constexpr unsigned runtime_api_version = 22;

/// Returns the file of a runtime's library. `path` is that file, or a folder or Python environment that has it.
std::filesystem::path find_runtime_library(const std::filesystem::path& path);

/// Finds and loads the user's runtime, and returns its library's file.
/// Rejects what is no runtime or is too old, and any runtime but the one that is loaded already.
std::filesystem::path use_runtime(const std::filesystem::path& path);

/// Loads the runtime of $QUANTIZE_RUNTIME or else the bundled one, unless one is loaded already. Call it before
/// anything in `Ort::`.
void load_runtime();

/// Returns the file of the runtime that `use_runtime` has loaded, or else an empty path.
std::filesystem::path chosen_runtime();

std::string runtime_version();

}  // namespace onnxquant
