#pragma once

#include "evaluation/evaluator.h"

namespace onnxquant {

/// Summarizes an evaluation in a few numbers that a search can compare.
struct Quality {
  double sqnr_db = 0;  ///< The SQNR of the worst output.
  /// These two are the SQNR and the drop with a margin, for the chance that other samples are harder.
  double safe_db = 0;
  double safe_drop = 0;
  double drop = 0;  ///< The points of top-1 accuracy that are lost. It is 0 without labels.
};

Quality quality_of(const Evaluation& evaluation);

/// The lowest accuracy that a result may have. Exactly one of the two fields is set.
struct Threshold {
  std::optional<double> min_sqnr;
  std::optional<double> max_drop;

  /// Returns the share of the allowed noise that a result uses. It is 1 on the threshold, and linear in the noise.
  [[nodiscard]] double load(const Quality& quality) const;
};

}  // namespace onnxquant
