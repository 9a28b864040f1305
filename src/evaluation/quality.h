#pragma once

#include "evaluation/evaluator.h"

namespace onnxquant {

/// An evaluation in a few numbers, for a search to compare.
struct Quality {
  double sqnr_db = 0;  ///< Of the worst output.
  /// These two are the SQNR and the drop with a margin, for the chance that other samples are harder.
  double safe_db = 0;
  double safe_drop = 0;
  double drop = 0;  ///< The points of top-1 accuracy that are lost. It is 0 without labels.
};

Quality quality_of(const Evaluation& evaluation);

/// The least quality that a result must have. One of the two fields is set.
struct Threshold {
  std::optional<double> min_sqnr;
  std::optional<double> max_drop;

  /// How much of the allowed noise a result uses up. It is 1 on the threshold, and grows in step with the noise.
  [[nodiscard]] double load(const Quality& quality) const;
};

}  // namespace onnxquant
