#include "runtime/ort/library.h"

#include <onnxruntime_cxx_api.h>

#include <mutex>

#include "base/formatting/text.h"
#include "base/os/matching_paths.h"
#include "base/os/shared_library.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

struct LoadedRuntime {
  std::recursive_mutex mutex;
  const OrtApiBase* base = nullptr;
  fs::path chosen;
};

LoadedRuntime& loaded_runtime() {
  static LoadedRuntime runtime;
  return runtime;
}

const OrtApiBase* open_runtime(const fs::path& library) {
  // The makers' builds send telemetry unless this is set before they are loaded.
  ::setenv("ORT_DISABLE_TELEMETRY", "1", 1);  // NOLINT(concurrency-mt-unsafe): there is no other way to tell them.
  return SharedLibrary(library.c_str()).function<const OrtApiBase*()>("OrtGetApiBase")();
}

void start_using(const OrtApiBase* base) {
  // An older release would complain on stderr if it were asked for the API.
  const std::vector<std::string> parts = split(base->GetVersionString(), '.');
  const bool is_old = parts.size() > 1 && parts[0] == "1" && parse_number<unsigned>(parts[1]) < runtime_api_version;
  const OrtApi* api = is_old ? nullptr : base->GetApi(runtime_api_version);
  if (!api) reject("ONNX Runtime {} is too old. Use 1.{} or later.", base->GetVersionString(), runtime_api_version);
  Ort::InitApi(api);
  loaded_runtime().base = base;
}

}  // namespace

fs::path find_runtime_library(const fs::path& path) {
  if (!fs::exists(path)) reject("'{}' does not exist.", path.string());
  const bool is_python = !fs::is_directory(path) && path.filename().string().starts_with("python");
  if (!is_python && !fs::is_directory(path)) return fs::canonical(path);
  // An environment's `python` is a link out of it, and so is not resolved.
  const fs::path folder = is_python ? fs::absolute(path).parent_path().parent_path() : path;
  for (const char* below : {"lib*/python*/*-packages/onnxruntime/capi", "onnxruntime/capi", "capi", "lib*", "."}) {
    if (const auto found = matching_paths(folder, fmt::format("{}/libonnxruntime.so*", below)); !found.empty())
      return fs::canonical(found.front());
  }
  reject("'{}' has no libonnxruntime.so. Give that file, or a Python environment with onnxruntime 1.{} or later.",
         folder.string(), runtime_api_version);
}

fs::path use_runtime(const fs::path& path) {
  const fs::path library = find_runtime_library(path);
  LoadedRuntime& runtime = loaded_runtime();
  const std::scoped_lock lock(runtime.mutex);
  const OrtApiBase* base = as_wrong_call(fmt::format("'{}' is no ONNX Runtime that can be loaded here", path.string()),
                                         [&] { return open_runtime(library); });
  if (runtime.base && runtime.base != base)
    reject("this process already uses ONNX Runtime {}, and cannot have two.", runtime.base->GetVersionString());
  start_using(base);
  return runtime.chosen = library;
}

void load_runtime() {
  LoadedRuntime& runtime = loaded_runtime();
  const std::scoped_lock lock(runtime.mutex);
  if (runtime.base) return;
  if (const std::string path = environment_variable("QUANTIZE_RUNTIME"); !path.empty()) {
    with_context("$QUANTIZE_RUNTIME", [&] { use_runtime(path); });
  } else {
    start_using(open_runtime(ONNXQUANT_RUNTIME));
  }
}

fs::path chosen_runtime() {
  const std::scoped_lock lock(loaded_runtime().mutex);
  return loaded_runtime().chosen;
}

std::string runtime_version() {
  load_runtime();
  return loaded_runtime().base->GetVersionString();
}

}  // namespace onnxquant
