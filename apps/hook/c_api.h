#pragma once

struct OrtApiBase;

namespace onnxquant::hook {

/// Wraps the calls of a runtime that create and run sessions. It changes the runtime's own table of functions, whose
/// length only that release knows, so that no copy of it is needed.
void wrap_runtime(const OrtApiBase& base) noexcept;

}  // namespace onnxquant::hook
