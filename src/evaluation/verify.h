#pragma once

#include "data/sources/open_samples.h"
#include "evaluation/metrics/next_token.h"
#include "evaluation/quality.h"
#include "evaluation/task_metric.h"
#include "quant/emit/emit.h"

namespace onnxquant {

/// Checks a result without running it. It must pass ONNX's checker if its source did. It must keep the strict
/// rules of the plan's target. Breaking another gives a warning, and so does a form that only some runtimes accept.
void check_rules(const Model& model, const Plan& plan, bool source_was_valid, Log& log);

/// Whether the model has float8 nodes that ONNX Runtime's optimizer would break.
bool has_unprotected_float8(const Model& model, const Lowerings& lowerings);

/// The SQNR of single samples.
struct SampleSpread {
  double lowest_db = 0;
  double median_db = 0;
  double highest_db = 0;
  std::string worst_sample;  ///< The sample with the lowest SQNR, as messages name it.
};

/// Sums up pairs of an SQNR and the number of its sample. `describe` names a sample.
std::optional<SampleSpread> spread_of(std::vector<std::pair<double, std::size_t>> figures,
                                      const std::function<std::string(std::size_t)>& describe);

/// What the check found for one output.
struct OutputCheck {
  OutputAccuracy accuracy;
  double sqnr_db = 0;                  ///< The figure that gates go by, which labels have too. See `Difference`.
  std::optional<SampleSpread> spread;  ///< It is empty if nothing was compared.
  /// Whether nothing was compared, although the output is computed from weights.
  bool is_unchecked = false;
  /// The SQNR of the checked samples, if the figures above are lower because those few were easy; see `Odds`.
  std::optional<double> measured_db;
  std::size_t values = 0;  ///< The number of values that were compared.
  /// Whether it holds labels that rescue has searched to make agree. They then show no rarer error than one among them.
  bool has_mended_labels = false;
  /// The figure that a gate goes by if there are few samples. Other samples are unlikely to give less.
  double lower_bound_db = sqnr_limit_db;
  bool varies = true;        ///< Whether the float model's values differ between the samples.
  bool is_zero = false;      ///< Whether they are all zero, while the result's are finite.
  bool should_vary = false;  ///< Whether it is computed from the inputs and from weights.
  std::string measured_on;  ///< Says which part, spectra or probe the figure is for, if not for all values as they are.
};

/// What the check found for a language model.
struct LanguageCheck {
  NextTokenScores scores;
  std::size_t prompt_tokens = 0;
  /// The times to read a prompt and to decode one token. The float model's are unknown if it does not fit into memory.
  BeforeAfter<std::optional<double>> prompt_ms;
  BeforeAfter<std::optional<double>> decode_ms;
  /// With an int8 cache, the time to decode the last token of a long context.
  std::size_t long_context = 0;
  BeforeAfter<std::optional<double>> long_decode_ms;
};

struct Verification {
  std::optional<LanguageCheck> language_model;
  std::vector<OutputCheck> outputs;
  std::optional<TaskMetric> task_metric;
  std::optional<OutputCheck> final_output;  ///< It is set if the executor has one.
  double sqnr_db = 0;  ///< The SQNR of that, or a language model's `db_of_kl`, or else the SQNR of the worst output.
  double safe_db = 0;  ///< The same with a margin, and no higher than on the `screen` samples.
  /// The KL divergence of a model that predicts tokens, on the samples of a quick check.
  double quick_kl = 0;
  /// These two are empty for a model that ONNX Runtime can only run without its fusions.
  std::optional<BeforeAfter<double>> latency_ms;
  std::optional<std::size_t> integer_nodes;  ///< The number of weighted nodes that it runs with an integer kernel.
  /// The time of the float model with the same clean-up and fusions as the result, if `VerifyOptions` asks for it.
  std::optional<double> cleaned_up_ms;
  bool awaits_timing = false;               ///< Whether the times were left out, since the result will be rescued.
  std::vector<std::string> fallback_nodes;  ///< The nodes that another provider has left to the CPU.
};

/// A quick check is only good for choosing between two forms, and may take fewer samples. One before rescue need not
/// time a result that will be rescued.
enum class CheckExtent { whole, quick, before_rescue };

/// Compares a result with the float model that it was made from.
using Check = std::function<Verification(const Emission&, const Plan&, CheckExtent)>;

/// Returns calibration samples that help where the check has few. They flatter the result, so they never raise its
/// figure. But if it is poor even on them, it is poor; and they show how confident a classifier usually is.
Samples screen_samples(const SampleSplit& samples);

struct VerifyOptions {
  bool needs_margins = false;  ///< Whether `safe_db` or a lower bound will be read.
  std::size_t timing_threads = 1;
  TaskCheck task;                 ///< A model whose answers are text must be a CTC model.
  bool has_long_context = false;  ///< Whether a language model's windows are joined, so that a cache's error shows.
  std::optional<double> rescued_below_db;  ///< It is set for a check before rescue.
  std::optional<Preparation> clean_up;     ///< If it is set, the float model is also timed after these steps.
};

/// Compares the result with `reference` on `samples.check`, fused as users run them, and times both on the first
/// sample. The result runs on the executor's `verify_provider`.
Verification verify(const Model& reference, const Emission& result, const Plan& plan, const SampleSplit& samples,
                    const VerifyOptions& options, const Executor& executor);

}  // namespace onnxquant
