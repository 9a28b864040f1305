#pragma once

#include "evaluation/gates.h"
#include "search/rescue/rescue.h"
#include "search/tuner/trade_off.h"

namespace onnxquant {

/// How one matrix of a language model is stored.
struct StoredMatrix {
  std::vector<std::string> nodes;
  BlockFormat format;
  bool is_scaled = false;  ///< Whether it has activation-aware scaling.
  std::uint64_t bytes = 0;
};

/// Everything that the main job has to report about a run.
struct Outcome : SampleUsage {
  Result result;
  Target target = Target::cpu;  ///< The plan's target.
  bool has_float16 = false;
  std::size_t faster_in_float = 0;      ///< The number of weighted nodes that compute in float because that is faster.
  std::optional<double> cleaned_up_ms;  ///< See `Verification`.
  std::optional<LanguageCheck> language_model;
  std::vector<StoredMatrix> matrices;
  std::map<unsigned, std::size_t> weights_by_bits;  ///< What --max-size has chosen for a graph without `matrices`.
  std::size_t int8_caches = 0;                      ///< The number of attention layers whose cache is int8.
  std::optional<bool> integer_compute;              ///< It is set for MatMulNBits alone.
  std::vector<MethodTrial> trials;
  std::optional<RescueReport> rescue;  ///< It is empty if rescue was off, or not needed.
  std::string mended_for;  ///< It is set if this graph was to blame for a missed metric, and says how that was missed.
  std::optional<TradeOff> trade_off;  ///< Only `quantize tune` sets it.
  bool has_random_ranges = false;     ///< Whether both the ranges and the check come from random inputs.
  std::string reason;                 ///< Why it has its format. It is empty if the user has named one.
  /// Whether the call would be accepted with these flags added. Advice names no others.
  std::function<bool(std::string_view flags)> accepts;
  Provider provider = Provider::cpu;  ///< Where the result was checked.
  std::vector<std::string> fallback_nodes;
  std::vector<std::string> known_faults;  ///< See `TargetTraits`.
  std::vector<OutputCheck> checks;        ///< It has an entry for each of `result.outputs`.
  std::optional<TaskMetric> task_metric;
  std::optional<OutputCheck> final_output;  ///< See `Verification`.

  /// A folder of several graphs has an outcome for each file that it writes, and with --variants one for each variant.
  std::vector<Outcome> graphs;
  std::vector<Outcome> variants;
  // The next four are for such a part.
  std::string name;
  Options options;
  std::string options_text;  ///< The same as JSON.
  bool is_judged_with_others = false;

  /// The error message if the result misses a gate, in which case the model must not be written.
  std::optional<std::string> missed_gate;

  [[nodiscard]] std::optional<double> final_db() const {
    return final_output ? std::optional(final_output->sqnr_db) : std::nullopt;
  }
};

}  // namespace onnxquant
