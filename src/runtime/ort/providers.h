#pragma once

#include <map>

#include "model/graph/model.h"
#include "onnxquant/options.h"

namespace Ort {  // NOLINT(readability-identifier-naming)
struct Env;
struct SessionOptions;
}  // namespace Ort

namespace onnxquant {

/// An execution provider as the user has set it up.
struct ExecutionProvider {
  Provider id = Provider::cpu;
  std::filesystem::path library;  ///< Its plug-in. If it is empty, the runtime has the provider, or has it beside it.
  std::map<std::string, std::string> options;

  [[nodiscard]] bool is_cpu() const { return id == Provider::cpu; }
  /// Returns where the float model is timed beside a result. An NPU often cannot compile it, or takes many minutes.
  [[nodiscard]] ExecutionProvider for_float() const;
};

/// Rejects a provider that the runtime does not have, that finds no device, or that refuses its options. A GPU is only
/// looked for when a session starts, so this runs a tiny model there.
void require_provider(const ExecutionProvider& provider);

/// Returns the options with which a provider runs `model`: the user's, and defaults for the others.
std::map<std::string, std::string> provider_options(const ExecutionProvider& provider, const Model& model,
                                                    std::size_t threads);

/// Makes a session of `model` prefer `provider` to the CPU. It throws `Ort::Exception` on failure.
void append_provider(const ExecutionProvider& provider, const Model& model, std::size_t threads,
                     Ort::SessionOptions& options);

/// Loads the runtime, and returns the environment that all sessions share.
Ort::Env& runtime_environment();

}  // namespace onnxquant
