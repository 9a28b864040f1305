#pragma once

#include "analysis/closeness.h"
#include "datasets/samples.h"
#include "runtime/session.h"

namespace onnxquant {

/// `model` with the scores before a final Softmax as outputs, in place of its probabilities. The error of those rests
/// on the odd sample that is near a tie, and so says little about which of two models is closer.
Model with_scores_as_outputs(Model model);

/// Holds many models against one float model, on samples that it keeps in memory with their outputs.
class Judge {
 public:
  /// Of large samples it keeps only the first, as many as fit a quarter of a gigabyte.
  Judge(const Model& reference, const Samples& samples, std::size_t threads);

  [[nodiscard]] std::size_t size() const { return cases_.size(); }
  [[nodiscard]] const Feed& feed(std::size_t position) const { return cases_[position].feed; }

  /// The worst output's signal-to-noise ratio.
  [[nodiscard]] double closeness(const Session& candidate) const;

  /// Calls `visit` for each sample, from several threads.
  void run(const Session& candidate, const std::function<void(std::size_t position, std::span<const Tensor> expected,
                                                              std::span<const Tensor> actual)>& visit) const;

 private:
  struct Case {
    Feed feed;
    std::vector<Tensor> outputs;
  };

  std::vector<Case> cases_;
  std::size_t threads_;
};

}  // namespace onnxquant
