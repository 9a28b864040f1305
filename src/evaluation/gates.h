#pragma once

#include "data/sources/input_watch.h"
#include "evaluation/verify.h"

// Decides whether a result may be written. Every command that has a gate goes by these rules.

namespace onnxquant {

/// A result below this SQNR, or above this KL divergence, is ruined.
inline constexpr double ruined_db = 10;
inline constexpr double ruined_kl = 0.5;

/// Above this KL divergence, about a quarter of the most likely tokens change, and a result is a poor one.
inline constexpr double poor_kl = 0.2;

struct Gates {
  std::optional<double> min_sqnr;
  std::optional<double> max_kl;
  std::optional<double> max_drop;
  bool accepts_random_inputs = false;  ///< Whether the user has chosen them.
  bool refuses_ruin = false;           ///< Whether a ruined result is refused where there is no gate.

  [[nodiscard]] bool any() const { return min_sqnr || max_kl || max_drop; }
};

/// What a check has measured, and on what.
struct Measured {
  Evidence evidence;
  std::span<const OutputCheck> outputs;
  std::optional<NextTokenScores> next_tokens;
  std::optional<TaskMetric> task_metric;
  std::optional<double> final_db;
};

/// Why a result must not be written.
struct Refusal {
  enum class Cause { evidence, sqnr, kl, drop };

  Cause cause = Cause::evidence;
  std::string finding;
  std::string advice;  ///< It is empty unless evidence is missing, since other advice depends on the options.

  [[nodiscard]] std::string message() const {
    return finding + " No model was written." + (advice.empty() ? "" : '\n' + advice);
  }
};

/// Says what the samples lack, if no gate can pass on them whatever they show.
std::optional<Refusal> missing_evidence(const Gates& gates, const Measured& measured);

/// Holds a result against the gates, or if there are none, against ruin.
std::optional<Refusal> judge(const Gates& gates, const Measured& measured);

/// Describes an output's low accuracy, to follow its name.
std::string finding(const OutputCheck& output);

/// These two say that an output had no value to compare, and what to do.
std::string unchecked_text(const OutputCheck& output);
inline constexpr std::string_view unchecked_advice =
    "Check the samples' preprocessing, or pass others with --eval-data.";

}  // namespace onnxquant
