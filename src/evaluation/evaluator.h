#pragma once

#include "data/sources/labels.h"
#include "evaluation/metrics/difference.h"
#include "evaluation/metrics/top1.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Computes a model's outputs for one sample. Several threads may call it at once.
using Inference = std::function<std::vector<Tensor>(const Feed&)>;

/// Wraps a session as an `Inference`, which then owns it.
Inference inference_of(Session session);

/// Describes how one model's outputs differ from the reference's.
struct Evaluation {
  std::vector<Difference> outputs;               ///< The difference of each output, summed over the samples.
  std::vector<std::vector<Difference>> samples;  ///< The differences by sample, and then by output.
  std::optional<Top1> top1;                      ///< It is set only if there are labels.
};

/// Compares models with a reference on a set of samples. The check, the trials of accuracy methods, `compare` and
/// `tune` all use it. It streams: it never leaves a sample out, and its memory does not grow with their size.
class Evaluator {
 public:
  /// `labels` may be null, and must outlive the evaluator.
  Evaluator(Inference reference, Samples samples, Executor executor, const Labels* labels = nullptr);

  /// Caches samples and their reference outputs in up to `bytes` of memory, which pays when many models are evaluated
  /// in turn. Those that do not fit are read and run again each time.
  void keep_in_memory(std::size_t bytes = std::size_t{256} << 20U);

  [[nodiscard]] const Samples& samples() const { return samples_; }

  [[nodiscard]] Evaluation evaluate(const Session& model, std::string_view stage = "") const;

  /// Evaluates `count` variants in one pass over the samples. `run` computes the outputs of one of them.
  [[nodiscard]] std::vector<Evaluation> evaluate_each(
      std::size_t count, const std::function<std::vector<Tensor>(std::size_t variant, const Feed&)>& run,
      std::string_view stage) const;

 private:
  Inference reference_;
  Samples samples_;
  Executor executor_;
  const Labels* labels_;
  std::map<std::size_t, std::vector<Tensor>> expected_;  // The reference outputs of the cached samples, by index.
};

}  // namespace onnxquant
