#pragma once

#include "data/sources/labels.h"
#include "evaluation/evaluation.h"
#include "evaluation/stream.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Returns the `count` samples with the lowest SQNR. `ranked` has the SQNR and the index of each candidate.
Samples hardest_samples(const Samples& samples, std::vector<std::pair<double, std::size_t>> ranked, std::size_t count);

/// Compares models with a reference on a set of samples. The check, the trials of accuracy methods, rescue,
/// `compare` and `tune` all use it. It streams: it never leaves a sample out, and its memory does not grow with their
/// size. It also runs the probes and the stream that the samples ask for.
class Evaluator {
 public:
  /// `traits` describe the first outputs of `reference`. `labels` may be null, and must outlive the evaluator.
  Evaluator(Inference reference, std::vector<OutputTraits> traits, Samples samples, Executor executor,
            const Labels* labels = nullptr);
  /// Loads a normalized float model as the reference. It and the sessions of `evaluate` are judged by the executor's
  /// final output, if there is one.
  Evaluator(const Model& reference, Samples samples, const Executor& executor, const Labels* labels = nullptr);

  /// Caches samples and their reference outputs in up to `bytes` of memory, which pays when many models are evaluated
  /// in turn. Those that do not fit are read and run again each time.
  void keep_in_memory(std::size_t bytes = std::size_t{256} << 20U);

  /// Lets `watcher` see both models' outputs for each sample, but not for the probes. Several threads call it at once.
  using Watcher = std::function<void(std::size_t position, const Feed&, const BeforeAfter<std::span<const Tensor>>&)>;
  void watch(Watcher watcher) { watcher_ = std::move(watcher); }

  [[nodiscard]] const Samples& samples() const { return samples_; }

  [[nodiscard]] Evaluation evaluate(const Session& model, std::string_view stage = "") const;
  [[nodiscard]] Evaluation evaluate(const Inference& model, std::string_view stage = "") const;

  /// Evaluates `count` variants in one pass over the samples. `run` computes the outputs of one of them.
  [[nodiscard]] std::vector<Evaluation> evaluate_each(
      std::size_t count, const std::function<std::vector<Tensor>(std::size_t variant, const Feed&)>& run,
      std::string_view stage) const;

 private:
  [[nodiscard]] SampleComparison compare_stream(const Inference& model) const;

  Inference reference_;
  std::vector<OutputTraits> traits_;
  Samples samples_;
  Samples with_probes_;  // The samples, followed by their probes.
  std::optional<Stream> stream_;
  Executor executor_;
  const Labels* labels_;
  Watcher watcher_;
  std::map<std::size_t, std::vector<Tensor>> expected_;  // The reference outputs of the cached samples, by index.
};

}  // namespace onnxquant
