#include "evaluation/gates.h"

#include "base/formatting/text.h"

namespace onnxquant {
namespace {

using Verdict = std::optional<Refusal>;

constexpr std::size_t fewest_gate_tokens = 256;
constexpr std::string_view more_samples_advice = "Pass more samples with --data or --eval-data.";

std::string_view flag_of(const Gates& gates) {
  if (gates.max_drop) return "--max-drop";
  return gates.max_kl ? "--max-kl" : "--min-sqnr";
}

Refusal lacking(std::string_view flag, const std::string& what, std::string_view advice) {
  return {Refusal::Cause::evidence, fmt::format("{}: {}", flag, what), std::string(advice)};
}

std::string where_measured(const OutputCheck& output) {
  return output.measured_on.empty() ? "" : ' ' + output.measured_on;
}

Verdict unfit_samples(const Gates& gates, CheckedOn kind) {
  const std::string_view flag = flag_of(gates);
  if (kind == CheckedOn::guessed_images)
    return lacking(flag, "nothing states the preprocessing of the images, so the check shows nothing.",
                   "State it with --scale, --mean and --std, or with --model-id.");
  if (kind == CheckedOn::calibration_samples)
    return lacking(flag, "there are too few samples to hold any out of calibration.", more_samples_advice);
  if (!is_synthetic(kind) || (kind == CheckedOn::random_inputs && gates.accepts_random_inputs)) return std::nullopt;
  return lacking(flag, "the result was checked on made-up inputs, which do not show its accuracy on real ones.",
                 "Pass real samples with --data or --eval-data.");
}

// A label that is the same on all samples is checked by the scores beside it.
Verdict constant_output(std::span<const OutputCheck> outputs) {
  const auto has_varying_scores = std::ranges::any_of(outputs, [](const OutputCheck& output) {
    return output.varies && output.should_vary && output.accuracy.sqnr_db;
  });
  auto constant = std::ranges::find_if(outputs, [&](const OutputCheck& output) {
    return output.should_vary && !output.varies && !(output.accuracy.agreement && has_varying_scores);
  });
  if (constant == outputs.end() && std::ranges::none_of(outputs, &OutputCheck::varies)) constant = outputs.begin();
  if (constant == outputs.end()) return std::nullopt;
  return lacking(
      "--min-sqnr",
      fmt::format(
          "the float model's output '{}' is the same on all checked samples, or next to zero, so they do not test it.",
          constant->accuracy.name),
      "Pass samples on which it varies with --eval-data.");
}

Verdict too_few_labels(std::span<const OutputCheck> outputs, double min_sqnr) {
  const double needed = std::ceil(std::pow(10, min_sqnr / 10));
  for (const OutputCheck& output : outputs) {
    if (!output.has_mended_labels || static_cast<double>(output.values) >= needed) continue;
    return Refusal{
        Refusal::Cause::evidence,
        fmt::format(
            "--min-sqnr {} allows one changed label in {:.0f}, but output '{}' was checked on only {}, which agree "
            "only after rescue.",
            min_sqnr, needed, output.accuracy.name, output.values),
        "Pass more samples with --eval-data."};
  }
  return std::nullopt;
}

Verdict missed_min_sqnr(double min_sqnr, const Measured& measured) {
  const std::span<const OutputCheck> outputs = measured.outputs;
  if (outputs.empty()) return lacking("--min-sqnr", "no output was measured.", "");
  auto unchecked = std::ranges::find_if(outputs, &OutputCheck::is_unchecked);
  if (std::ranges::none_of(outputs, [](const OutputCheck& output) { return output.spread.has_value(); }))
    unchecked = outputs.begin();
  if (unchecked != outputs.end())
    return lacking("--min-sqnr", fmt::format("output {}.", unchecked_text(*unchecked)), unchecked_advice);
  if (const OutputCheck& worst = *std::ranges::min_element(outputs, {}, &OutputCheck::sqnr_db);
      worst.sqnr_db < min_sqnr) {
    const std::string figure = worst.accuracy.agreement
                                   ? finding(worst)
                                   : fmt::format("has {:.2f} dB{}", worst.sqnr_db, where_measured(worst));
    return Refusal{Refusal::Cause::sqnr,
                   fmt::format("output '{}' {}, and --min-sqnr asks for {}.", worst.accuracy.name, figure, min_sqnr)};
  }
  if (Verdict constant = constant_output(outputs)) return constant;
  const OutputCheck& doubtful = *std::ranges::min_element(outputs, {}, &OutputCheck::lower_bound_db);
  if (measured.evidence.samples < enough_check_samples && doubtful.lower_bound_db < min_sqnr) {
    return lacking(
        "--min-sqnr",
        fmt::format(
            "output '{}' has {:.1f} dB on only {}, so it may have as little as {:.1f} dB, and the gate asks for {}.",
            doubtful.accuracy.name, doubtful.sqnr_db, counted(measured.evidence.samples, "sample"),
            doubtful.lower_bound_db, min_sqnr),
        more_samples_advice);
  }
  return too_few_labels(outputs, min_sqnr);
}

Verdict missed_max_drop(double max_drop, const Measured& measured) {
  const std::optional<TaskMetric>& metric = measured.task_metric;
  if (!metric || metric->count == 0)
    return lacking("--max-drop",
                   metric && metric->row->count_errors ? "there was no word to compare."
                                                       : "the float model's answers are too few to compare.",
                   "Pass real samples with --data or --eval-data.");
  if (metric->doubt)
    return lacking("--max-drop", "--labels do not fit, so no drop can be measured: " + *metric->doubt, "");
  if (drops_too_much(*metric, max_drop))
    return Refusal{Refusal::Cause::drop,
                   fmt::format("the {}, and --max-drop allows {} points.", change_of(*metric), max_drop)};
  if (metric->samples >= enough_check_samples || metric->upper_bound_of_drop() <= max_drop) return std::nullopt;
  return lacking(
      "--max-drop",
      fmt::format("the {}. With only {}, the drop may be as much as {:.1f} points, and the gate allows {}.",
                  change_of(*metric), counted(metric->samples, "sample"), metric->upper_bound_of_drop(), max_drop),
      more_samples_advice);
}

// An output that is zero on all samples has no SQNR to speak of, and a few labels change by chance.
bool is_ruined(const OutputCheck& output) {
  if (output.sqnr_db >= ruined_db) return false;
  if (!output.accuracy.agreement) return !output.is_zero;
  const auto labels = static_cast<double>(output.values);
  const double changed = labels * (1 - *output.accuracy.agreement);
  return changed - (2 * std::sqrt(changed)) > labels * noise_of(ruined_db);
}

Verdict ruin(const Measured& measured) {
  constexpr std::string_view verdict = "so the result is ruined.";
  if (const auto& scores = measured.next_tokens) {
    if (scores->kl() <= ruined_kl) return std::nullopt;
    return Refusal{Refusal::Cause::kl, fmt::format("the KL divergence is {:.2f}, {}", scores->kl(), verdict)};
  }
  if (is_synthetic(measured.evidence.kind)) return std::nullopt;
  if (measured.final_db) {
    if (*measured.final_db >= ruined_db) return std::nullopt;
    return Refusal{Refusal::Cause::sqnr, fmt::format("the tokens' probabilities have an SQNR of only {:.1f} dB, {}",
                                                     *measured.final_db, verdict)};
  }
  const auto ruined = std::ranges::find_if(measured.outputs, is_ruined);
  if (ruined == measured.outputs.end()) return std::nullopt;
  return Refusal{Refusal::Cause::sqnr,
                 fmt::format("output '{}' {}, {}", ruined->accuracy.name, finding(*ruined), verdict)};
}

}  // namespace

std::optional<Refusal> missing_evidence(const Gates& gates, const Measured& measured) {
  const Evidence& evidence = measured.evidence;
  const std::string_view flag = flag_of(gates);
  if (Verdict unfit = unfit_samples(gates, evidence.kind)) return unfit;
  if (evidence.samples == 0)
    return lacking(flag, "no sample was checked that differs from those of calibration.", more_samples_advice);
  if (evidence.readable_share <= 0.5)
    return lacking(flag, fmt::format("only {:.0f}% of the files could be used.", 100 * evidence.readable_share),
                   "Repair or remove those that the warnings name.");
  // The first token of a window is read, and not predicted.
  if (const auto& scores = measured.next_tokens; scores && scores->tokens() + evidence.samples < fewest_gate_tokens)
    return lacking(flag,
                   fmt::format("the check had only {}, and a gate needs {}.",
                               counted(scores->tokens() + evidence.samples, "token"), fewest_gate_tokens),
                   "Pass more text with --data or --eval-data.");
  if (const auto& metric = measured.task_metric; gates.max_drop && metric && metric->unlabelled >= metric->samples)
    return lacking(flag,
                   fmt::format("--labels has only {} of the {} checked samples.", metric->samples,
                               metric->samples + metric->unlabelled),
                   "Label the others, or pass the labelled ones alone.");
  return std::nullopt;
}

std::optional<Refusal> judge(const Gates& gates, const Measured& measured) {
  // The user's own program has its own samples, and so is its own evidence. The other gates are for single graphs.
  if (const auto& metric = measured.task_metric; gates.max_drop && metric && metric->row->is_command()) {
    if (!drops_too_much(*metric, gates.max_drop)) return std::nullopt;
    return Refusal{Refusal::Cause::drop,
                   fmt::format("the {}, and --max-drop allows {}.", change_of(*metric), *gates.max_drop)};
  }
  if (!gates.any()) return gates.refuses_ruin ? ruin(measured) : std::nullopt;
  Verdict missed;
  if (gates.max_drop) missed = missed_max_drop(*gates.max_drop, measured);
  if (!missed && gates.max_kl && measured.next_tokens->kl() > *gates.max_kl)
    missed = {Refusal::Cause::kl, fmt::format("the KL divergence is {:.4g}, and --max-kl allows {}.",
                                              measured.next_tokens->kl(), *gates.max_kl)};
  if (!missed && gates.min_sqnr) missed = missed_min_sqnr(*gates.min_sqnr, measured);
  const Verdict lack = missing_evidence(gates, measured);
  // On real samples, a figure that misses the gate says more than that they are too few to pass it.
  const bool is_clear_miss =
      missed && missed->cause != Refusal::Cause::evidence && !is_synthetic(measured.evidence.kind);
  return lack && !is_clear_miss ? lack : missed;
}

std::string finding(const OutputCheck& output) {
  if (output.sqnr_db <= -sqnr_limit_db)
    return "differs from the float model's in shape, or in where it is zero or finite";
  if (const auto& agreement = output.accuracy.agreement) {
    return fmt::format("agrees with the float model's in only {:.1f}% of its values, which counts as {:.1f} dB",
                       100 * *agreement, output.sqnr_db);
  }
  return fmt::format("has an SQNR of only {:.1f} dB{}", output.sqnr_db, where_measured(output));
}

std::string unchecked_text(const OutputCheck& output) {
  return fmt::format("'{}' was not measured: the float model gives no finite value for it on any checked sample",
                     output.accuracy.name);
}

}  // namespace onnxquant
