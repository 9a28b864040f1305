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

/// Rejects labels that the samples do not have, or that do not fit the float model.
Quality quality_of(const Evaluation& evaluation);

/// Returns an output's SQNR less a margin. If a few samples hold most of the noise, another set may hold much more.
double safe_sqnr_db(const Evaluation& evaluation, std::size_t output);

/// Does the same with the wider margin that a gate takes for fewer than `enough_check_samples`.
double lower_bound_db(const Evaluation& evaluation, std::size_t output);

/// Returns the SQNR that an output of class probabilities is expected to have; see `Odds`. Both sets tell how
/// confident the model is, and `screen` can only raise the error. It is empty for other outputs, and if `screen` is
/// empty.
std::optional<double> expected_sqnr_db(const Evaluation& unseen, const Evaluation& screen, std::size_t output);

/// Returns the lowest of the figures that the two sets give for an output, each less its margin. `screen` may be empty.
double safe_sqnr_db(const Evaluation& unseen, const Evaluation& screen, std::size_t output);

/// A result whose worst output has a lower SQNR than this is a poor one. It is rescued, or else warned of.
inline constexpr double poor_db = 20;

/// The lowest accuracy that a result may have. Exactly one of the two fields is set.
struct Threshold {
  std::optional<double> min_sqnr;
  std::optional<double> max_drop;

  /// Returns the share of the allowed noise that a result uses. It is 1 on the threshold, and linear in the noise.
  [[nodiscard]] double load(const Quality& quality) const;
};

}  // namespace onnxquant
