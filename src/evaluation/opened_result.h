#pragma once

#include "quant/emit/emit.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Returns the result with the reference's input and output types, and with only the operators that the CPU has.
Model runnable_form(const Model& reference, const Emission& result, const Lowerings& lowerings);

/// A quantized model that is loaded for the check, on the provider that `options` name.
class OpenedResult {
 public:
  /// `runnable` is the `runnable_form` of `result`. Another provider than the CPU is tried on `feed`.
  OpenedResult(const Emission& result, const Model& runnable, const Plan& plan, SessionOptions options,
               const Feed& feed, const Executor& executor);

  /// The session whose outputs count, and the one whose time does.
  [[nodiscard]] const Session& judged() const { return unfused_ ? *unfused_ : *timed_; }
  [[nodiscard]] const Session& timed() const { return *timed_; }
  /// That is not so for a model that ONNX Runtime can only run without its fusions.
  [[nodiscard]] bool can_be_timed() const { return can_be_timed_; }
  /// Counts the weighted nodes that run with an integer kernel, if the runtime says so.
  [[nodiscard]] std::optional<std::size_t> integer_nodes() const;
  /// The nodes that another provider has left to the CPU.
  [[nodiscard]] const std::vector<std::string>& fallback_nodes() const { return fallback_nodes_; }

 private:
  std::optional<Session> timed_;
  std::optional<Session> unfused_;
  bool can_be_timed_ = false;
  std::vector<std::string> fallback_nodes_;
};

}  // namespace onnxquant
