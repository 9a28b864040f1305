#pragma once

#include "analysis/judge.h"
#include "datasets/labels.h"
#include "tuning/bench.h"

namespace onnxquant {

/// Measures the quality of candidates on one set of samples, with a margin for how much those samples disagree.
class Assessor {
 public:
  /// `labels` may be null, and must outlive it.
  Assessor(const Model& reference, const Samples& samples, const Labels* labels, std::size_t threads);

  [[nodiscard]] Quality assess(const Session& candidate) const;
  [[nodiscard]] const Judge& judge() const { return judge_; }

 private:
  Judge judge_;
  Samples samples_;
  const Labels* labels_;
};

}  // namespace onnxquant
