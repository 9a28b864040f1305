#pragma once

#include "data/sources/labels.h"
#include "evaluation/metrics/difference.h"
#include "evaluation/metrics/top1.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Computes a model's outputs for one sample. Several threads may call it at once.
using Inference = std::function<std::vector<Tensor>(const Feed&)>;

/// The result owns the session.
Inference inference_of(Session session);

/// How one model's outputs differ from the reference's.
struct Evaluation {
  std::vector<Difference> outputs;               ///< For each output, summed over the samples.
  std::vector<std::vector<Difference>> samples;  ///< The same for each sample alone.
  std::optional<Top1> top1;                      ///< Set if there are labels.
};

/// Compares models with a reference on a set of samples. The check, the trials of accuracy methods, `compare` and
/// `tune` all use it. It streams: it never leaves a sample out, and its memory does not grow with their size.
class Evaluator {
 public:
  /// `labels` may be null, and must outlive the evaluator.
  Evaluator(Inference reference, Samples samples, Executor executor, const Labels* labels = nullptr);

  /// For evaluating many models in turn. It keeps samples and their reference outputs in up to `bytes` of memory. Those
  /// that do not fit are read and run again each time.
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
  std::map<std::size_t, std::vector<Tensor>> expected_;  // By the index of each sample that is in memory.
};

}  // namespace onnxquant
