#include "report/advice.h"

#include "report/language_model_view.h"
#include "report/summary.h"
#include "report/task_metric_view.h"

namespace onnxquant {
namespace {

bool is_wide(std::optional<IntegerType> type) { return type == IntegerType::int16 || type == IntegerType::uint16; }

bool has_integer_activations(const Options& options) {
  return options.activation_type || options.precision == Precision::dynamic;
}

bool has_narrow_weights(const Options& options) {
  return options.weight_type == IntegerType::int4 || options.weight_type == IntegerType::uint4;
}

std::string ways_to_be_more_accurate(const Outcome& outcome, const Options& options, bool is_written) {
  const std::string with_compare =
      fmt::format("the harmful nodes with quantize compare, and name them in --exclude-nodes.{}",
                  is_written ? "" : "\ncompare needs the model, so first write it without the gate.");
  if (outcome.rescue && outcome.rescue->sqnr_db.after < poor_db) {
    const std::vector<std::string>& kept = outcome.rescue->obstacles;
    return fmt::format("Rescue could not mend that{}{}. {} {}", kept.empty() ? "" : ", since it keeps ",
                       fmt::join(kept, ", "),
                       options.block_size > 32U ? "Try --block-size 32; or find" : "You can find", with_compare);
  }
  if (is_synthetic(outcome.checked_on) && (!options.plan.empty() || !options.load_calibration.empty()))
    return "That is on generated inputs, which the stored ranges may not fit. Pass real samples with --eval-data.";
  if (!options.plan.empty()) return "Try wider types in the plan, or disable some of its quantizers.";
  if (options.precision == Precision::fp16) return "Find " + with_compare;
  std::vector<std::string_view> ways;
  if (options.rescue == false && !is_synthetic(outcome.checked_on) && !outcome.trade_off) ways.emplace_back("--rescue");
  if (options.block_size > 32U) ways.emplace_back("--block-size 32");
  if (options.weight_type == IntegerType::int8 && options.reduce_range == false && has_integer_activations(options))
    ways.emplace_back("--reduce-range");
  if (!options.target && options.precision == Precision::int8) ways.emplace_back("--target cpu");
  if (options.per_channel == false && !options.block_size) ways.emplace_back("--per-channel");
  if (options.activation_type && options.method != Method::mse) ways.emplace_back("--method mse");
  // Only what is wider than the present format can help.
  const bool is_past_w8a16 = is_wide(options.activation_type) || is_wide(options.weight_type) ||
                             (options.weight_type && !has_narrow_weights(options) && !has_integer_activations(options));
  if (!traits(outcome.target).precisions.contains(Precision::w8a16) || is_past_w8a16) {
    ways.emplace_back("--precision fp16");
  } else {
    ways.emplace_back("--precision w8a16");
  }
  return fmt::format("Try {}; or find {}", fmt::join(ways, ", "), with_compare);
}

std::string ways_to_be_faster(const Outcome& outcome, const Options& options) {
  if (outcome.provider != Provider::cpu) return "On an emulator that means nothing; on a device, try quantize tune.";
  if (!traits(outcome.target).is_local)
    return fmt::format("That says little about the target; time it with {}.", traits(outcome.target).timing_advice);
  if (!options.plan.empty())
    return "Integers gain least in small and depthwise layers; try disabling their quantizers.";
  if (is_wide(options.weight_type) || is_wide(options.activation_type) || has_narrow_weights(options) ||
      !has_integer_activations(options)) {
    return "This format saves space, or needs other hardware; on a CPU the fast one is --precision int8 --target "
           "cpu.";
  }
  if (options.activation_type == IntegerType::int8) return "On x86, try --activation-type uint8.";
  if (options.weight_type == IntegerType::uint8) return "Try --target cpu.";
  if (options.float_where_faster != true) return "Try --target cpu --float-where-faster.";
  return "Small and depthwise layers gain little from integers; quantize tune finds the fastest placement by timing.";
}

// Describes an output's accuracy, to follow its name.
std::string finding(const OutputCheck& output) {
  if (output.sqnr_db <= -sqnr_limit_db)
    return "differs from the float model's in shape, or in where it is zero or finite";
  if (const auto& agreement = output.accuracy.agreement) {
    return fmt::format("agrees with the float model's in only {:.1f}% of its values, which counts as {:.1f} dB",
                       100 * *agreement, output.sqnr_db);
  }
  return fmt::format("has an SQNR of only {:.1f} dB", output.sqnr_db);
}

std::string unchecked_text(const OutputCheck& output) {
  return fmt::format("'{}' was not measured: the float model gives no finite value for it on any checked sample",
                     output.accuracy.name);
}
constexpr std::string_view unchecked_advice = "Check the samples' preprocessing, or pass others with --eval-data.";

std::optional<std::string> too_few_labels(std::span<const OutputCheck> checks, double min_sqnr) {
  const double needed = std::ceil(std::pow(10, min_sqnr / 10));
  for (const OutputCheck& output : checks) {
    if (!output.has_mended_labels || static_cast<double>(output.values) >= needed) continue;
    return fmt::format(
        "--min-sqnr {} allows one changed label in {:.0f}, but output '{}' was checked on only {}, which agree "
        "only after rescue. No model was written.\nPass more samples with --eval-data.",
        min_sqnr, needed, output.accuracy.name, output.values);
  }
  return std::nullopt;
}

void warn_of_weak_check(const Outcome& outcome, Log& log) {
  for (const OutputCheck& output : outcome.checks) {
    if (output.is_unchecked) log.warn("Output {}. {}", unchecked_text(output), unchecked_advice);
  }
  if (!outcome.checks.empty() && outcome.checked_on == CheckedOn::calibration_samples) {
    log.warn(
        "There are too few samples to hold any out, so the check used calibration samples, and its figures are too "
        "good. Pass more with --data, or others with --eval-data.");
  }
}

}  // namespace

void advise(const Outcome& outcome, const Options& options, Log& log) {
  const Result& result = outcome.result;
  const bool is_float = result.quantized_nodes == 0 && result.qdq_nodes == 0 && !outcome.has_float16;
  warn_of_weak_check(outcome, log);
  if (!outcome.fallback_nodes.empty()) {
    log.warn("The {} provider left {} to the CPU: {}.", name_of(outcome.provider),
             counted(outcome.fallback_nodes.size(), "node"), quoted_list(outcome.fallback_nodes, 5));
  }
  // The tuner has assessed accuracy and speed itself, from more runs than the check makes.
  if (outcome.trade_off) {
    if (is_float) log.warn("No node was quantized: the model that was written is float.");
    return;
  }
  if (is_float) {
    log.warn("No node was quantized: {}.",
             result.float_nodes.empty()
                 ? "the model has no Conv, Gemm, MatMul or embedding with float weights"
                 : fmt::format("'{}' stays float ({})", result.float_nodes[0].name, result.float_nodes[0].reason));
  }
  if (outcome.language_model) return advise_on_language_model(outcome, options, log);
  if (outcome.is_judged_with_others) return;
  advise_on_task_metric(outcome, options, log);
  const bool has_good_answers = outcome.task_metric && outcome.final_db >= poor_db;
  if (const auto worst = std::ranges::min_element(outcome.checks, {}, &OutputCheck::sqnr_db);
      worst != outcome.checks.end() && worst->sqnr_db < poor_db && !has_good_answers)
    log.warn("Output '{}' {}. {}", worst->accuracy.name, finding(*worst),
             ways_to_be_more_accurate(outcome, options, /*is_written=*/true));
  if (result.quantized_nodes > 0 && result.latency_ms && is_slower(*result.latency_ms)) {
    log.warn("The result is slower than the float model on this machine. {}", ways_to_be_faster(outcome, options));
  }
}

std::optional<std::string> missed_gate(const Outcome& outcome, const Options& options) {
  if (auto missed = missed_max_drop(outcome, options)) return missed;
  if (auto missed = missed_max_kl(outcome, options); missed || !options.min_sqnr) return missed;
  const std::vector<OutputCheck>& checks = outcome.checks;
  auto unchecked = std::ranges::find_if(checks, &OutputCheck::is_unchecked);
  if (std::ranges::none_of(checks, [](const OutputCheck& output) { return output.spread.has_value(); }))
    unchecked = checks.begin();
  if (checks.empty()) return "--min-sqnr: no output was measured. No model was written.";
  if (unchecked != checks.end())
    return fmt::format("--min-sqnr: output {}. No model was written.\n{}", unchecked_text(*unchecked),
                       unchecked_advice);
  const OutputCheck& worst = *std::ranges::min_element(checks, {}, &OutputCheck::sqnr_db);
  if (worst.sqnr_db >= *options.min_sqnr) return too_few_labels(checks, *options.min_sqnr);
  return fmt::format("output '{}' {}, and --min-sqnr asks for {}. No model was written.\n{}", worst.accuracy.name,
                     worst.accuracy.agreement ? finding(worst) : fmt::format("has {:.2f} dB", worst.sqnr_db),
                     *options.min_sqnr, ways_to_be_more_accurate(outcome, options, /*is_written=*/false));
}

}  // namespace onnxquant
