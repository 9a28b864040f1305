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

// `how_to_write` is empty if the model was written.
std::string ways_to_be_more_accurate(const Outcome& outcome, const Options& options, std::string_view how_to_write) {
  const std::string with_compare = fmt::format(
      "the harmful nodes with quantize compare, and name them in --exclude-nodes.{}",
      how_to_write.empty() ? "" : fmt::format("\ncompare needs the model, so first write it {}.", how_to_write));
  const auto try_or_find = [&](std::vector<std::string_view> ways, std::string_view otherwise) {
    ways = accepted(outcome, std::move(ways));
    return ways.empty() ? fmt::format("{} {}", otherwise, with_compare)
                        : fmt::format("Try {}; or find {}", fmt::join(ways, ", "), with_compare);
  };
  if (outcome.rescue && outcome.rescue->ran_out_of_time) return "Rescue ran out of time; try a higher --time-limit.";
  if (outcome.rescue && outcome.rescue->sqnr_db.after < poor_db) {
    const std::vector<std::string>& kept = outcome.rescue->obstacles;
    return fmt::format("Rescue could not mend that{}{}. {}", kept.empty() ? "" : ", since it keeps ",
                       fmt::join(kept, ", "),
                       try_or_find({options.block_size > 32U ? "--block-size 32" : ""}, "You can find"));
  }
  if (is_synthetic(outcome.checked_on) && (!options.plan.empty() || !options.load_calibration.empty()))
    return "That is on generated inputs, which the stored ranges may not fit. Pass real samples with --eval-data.";
  if (options.max_size) return "Try a higher --max-size.";
  if (!options.plan.empty()) return "Try wider types in the plan, or disable some of its quantizers.";
  if (options.precision == Precision::fp16) return "Find " + with_compare;
  std::vector<std::string_view> ways;
  if (options.rescue == false && !is_synthetic(outcome.checked_on) && !outcome.trade_off) ways.emplace_back("--rescue");
  if (options.block_size > 32U) ways.emplace_back("--block-size 32");
  if (options.weight_type == IntegerType::int8 && options.reduce_range == false && has_integer_activations(options))
    ways.emplace_back("--reduce-range");
  if (!options.target && options.precision == Precision::int8) ways.emplace_back("--target portable");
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
  return try_or_find(std::move(ways), "Find");
}

std::string ways_to_be_faster(const Outcome& outcome, const Options& options) {
  if (outcome.provider != Provider::cpu) return "On an emulator that means nothing; on a device, try quantize tune.";
  if (!traits(outcome.target).is_local)
    return fmt::format("That says little about the target; time it with {}.", traits(outcome.target).timing_advice);
  if (!options.plan.empty())
    return "Integers gain least in small and depthwise layers; try disabling their quantizers.";
  if (is_wide(options.weight_type) || is_wide(options.activation_type) || has_narrow_weights(options) ||
      !has_integer_activations(options)) {
    if (!outcome.reason.empty() && is_synthetic(outcome.checked_on))
      return "This format saves space. Integer kernels need ranges, and so real samples with their preprocessing.";
    return "This format saves space, or needs other hardware. " +
           try_one_of(outcome, {"--precision int8 --target cpu"});
  }
  if (options.activation_type == IntegerType::int8) return try_one_of(outcome, {"--activation-type uint8"});
  if (options.weight_type == IntegerType::uint8)
    return try_one_of(outcome, {options.target ? "--weight-type int8" : "--target cpu"});
  if (options.float_where_faster != true) return try_one_of(outcome, {"--target cpu --float-where-faster"});
  return "Small and depthwise layers gain little from integers; quantize tune finds the fastest placement by timing.";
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
  const bool has_good_answers = outcome.task_metric && outcome.final_db() >= poor_db;
  if (const auto worst = std::ranges::min_element(outcome.checks, {}, &OutputCheck::sqnr_db);
      worst != outcome.checks.end() && worst->sqnr_db < poor_db && !has_good_answers && !outcome.has_random_ranges)
    log.warn("Output '{}' {}. {}", worst->accuracy.name, finding(*worst),
             ways_to_be_more_accurate(outcome, options, ""));
  if (result.quantized_nodes > 0 && result.latency_ms && is_slower(*result.latency_ms)) {
    log.warn("The result is slower than the float model on this machine. {}", ways_to_be_faster(outcome, options));
  }
}

std::optional<std::string> missed_gate(const Outcome& outcome, const Options& options, const Gates& gates) {
  const auto scores = outcome.language_model ? std::optional(outcome.language_model->scores) : std::nullopt;
  // The states and caches that the graphs of a set hand each other matter only by their effect on the tokens.
  const bool goes_by_tokens = outcome.is_judged_with_others && outcome.final_output;
  const std::span outputs = goes_by_tokens ? std::span(&*outcome.final_output, 1) : std::span(outcome.checks);
  std::optional<Refusal> refusal =
      judge(gates, {outcome.evidence, outputs, scores, outcome.task_metric, outcome.final_db()});
  if (!refusal) return std::nullopt;
  if (refusal->cause == Refusal::Cause::kl) refusal->advice = ways_to_lower_kl(outcome, options);
  if (refusal->cause == Refusal::Cause::drop) refusal->advice = ways_to_drop_less(outcome, options);
  if (refusal->cause == Refusal::Cause::sqnr)
    refusal->advice = ways_to_be_more_accurate(outcome, options, gates.any() ? "without the gate" : "with --no-rescue");
  if (!gates.any() && refusal->cause == Refusal::Cause::kl) refusal->advice += " --no-rescue writes it as it is.";
  return refusal->message();
}

std::vector<std::string_view> accepted(const Outcome& outcome, std::vector<std::string_view> ways) {
  std::erase_if(ways,
                [&](std::string_view flags) { return flags.empty() || (outcome.accepts && !outcome.accepts(flags)); });
  return ways;
}

std::string try_one_of(const Outcome& outcome, std::vector<std::string_view> ways) {
  ways = accepted(outcome, std::move(ways));
  return ways.empty() ? "" : fmt::format("Try {}.", fmt::join(ways, ", or "));
}

}  // namespace onnxquant
