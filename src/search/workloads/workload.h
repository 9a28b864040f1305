#pragma once

#include "evaluation/verify.h"
#include "search/run_samples.h"
#include "search/size/size_budget.h"
#include "search/workloads/decoder_text.h"

namespace onnxquant {

/// How an application runs one graph: what it feeds it, and what it makes of the outputs. All that differs between the
/// kinds of model is here, so that every command takes one way for all of them. A new kind needs only `open`.
class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  /// Returns the feeds of the normalized model for these uses, and sets the executor's final output if there is one.
  virtual SampleSplit open(const Model& model, SampleUses uses, Executor& executor) = 0;

  /// Returns up to `count` samples for a command that fits nothing to them. By default they are those of the check.
  virtual Inputs inputs(const Model& model, std::size_t count, Executor& executor);

  /// Quantizes a decoder's matrices in blocks, each fitted to what the application multiplies it by.
  virtual std::vector<BlockedMatrix> round_matrices(const BlockJob& job, std::span<const BlockFormat> formats) {
    return round_in_order(job, formats, {});
  }
  /// Says how much harm each of the matrices' formats would do.
  virtual void measure_choices(const BlockJob& /*job*/, FormatChoices& /*choices*/) {}

  /// Returns the scales for an int8 cache.
  virtual CacheScales cache_scales(const BlockJob& /*job*/) { return {}; }

  /// Returns the check against `reference`. The samples and the executor must outlive it.
  virtual Check check(Model reference, const SampleSplit& samples, VerifyOptions options, const Executor& executor);

  [[nodiscard]] virtual SampleUsage usage(const SampleSplit& samples, SampleUses uses) const;
};

/// The application feeds each sample as it is. A `task` for speech says that the outputs are those of a CTC model.
std::unique_ptr<Workload> direct_workload(DataOptions data, TaskCheck task = {});

/// The application reads a prompt, and then decodes token by token with a cache.
std::unique_ptr<Workload> language_model_workload(Decoder decoder, TextOptions text, DataOptions data);

}  // namespace onnxquant
