#pragma once

#include "evaluation/verify.h"
#include "model/passes/decoder.h"

namespace onnxquant {

/// Compares quantized forms of a decoder with the float model, on windows of text. Each window is read in
/// pieces that continue from the cache, so that a harmed cache counts.
class DecoderCheck {
 public:
  /// Takes the float model by value, so that its weights are freed once the runtime has them. If that would take more
  /// than `memory_bytes`, the float model is run one level at a time instead, and is not timed.
  DecoderCheck(Model reference, const Decoder& decoder, std::span<const TokenIds> windows, std::size_t timing_threads,
               std::uint64_t memory_bytes, const Executor& executor);

  [[nodiscard]] Verification verify(const Emission& result, const Plan& plan,
                                    CheckExtent extent = CheckExtent::whole) const;

 private:
  void run_by_levels(const Model& reference);

  Decoder decoder_;
  std::span<const TokenIds> windows_;
  std::size_t timing_threads_;
  const Executor* executor_;
  bool is_widened_;
  Model signature_;  // The float model's inputs and outputs.
  std::optional<Session> expected_;
  std::optional<Session> on_provider_;  // The float model again, if it is timed somewhere else than on the CPU.
  std::vector<Tensor> stored_logits_;   // These take the place of `expected_`.
};

}  // namespace onnxquant
