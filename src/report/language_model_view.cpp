#include "report/language_model_view.h"

#include "base/formatting/tables.h"
#include "report/advice.h"
#include "report/summary.h"

namespace onnxquant {
namespace {

std::string time_line(std::string_view what, const BeforeAfter<std::optional<double>>& time, const Options& options) {
  if (!time.after) return "";
  const std::string start = fmt::format("Time for {}, on {}: ", what, counted(*options.timing_threads, "thread"));
  if (!time.before) return fmt::format("{}{:.2f} ms\n", start, *time.after);
  return fmt::format("{}{:.2f} ms -> {:.2f} ms ({})\n", start, *time.before, *time.after,
                     ratio_text(*time.before, *time.after, "faster", "slower"));
}

}  // namespace

std::string matrix_lines(std::span<const StoredMatrix> matrices) {
  std::map<std::array<std::size_t, 3>, std::tuple<BlockFormat, std::size_t, std::uint64_t>> totals;
  for (const StoredMatrix& matrix : matrices) {
    auto& [format, count, bytes] = totals[{matrix.format.bits(), matrix.format.block_size, matrix.format.wide_outputs}];
    format = matrix.format;
    ++count;
    bytes += matrix.bytes;
  }
  Rows rows;
  for (const auto& [key, total] : totals) {
    const auto& [format, count, bytes] = total;
    rows.push_back({to_string(format), std::to_string(count), byte_size(bytes)});
  }
  if (rows.empty()) return "";
  return fmt::format("Matrices: {}, of which {} with activation-aware scaling\n{}", matrices.size(),
                     std::ranges::count_if(matrices, &StoredMatrix::is_scaled), aligned(rows, "lrr"));
}

std::string language_model_lines(const Outcome& outcome, const Options& options) {
  const auto& [scores, prompt_tokens, prompt_ms, decode_ms, long_context, long_decode_ms] = *outcome.language_model;
  static const std::map<CheckedOn, std::string_view> origins{{CheckedOn::held_out, "held-out text"},
                                                             {CheckedOn::eval_data, "--eval-data"},
                                                             {CheckedOn::calibration_samples, "the calibration text"},
                                                             {CheckedOn::own_text, "the model's own text (synthetic)"}};
  return time_line(fmt::format("a prompt of {}", counted(prompt_tokens, "token")), prompt_ms, options) +
         time_line("one token", decode_ms, options) +
         time_line(fmt::format("one token at a context of {}", long_context), long_decode_ms, options) +
         fmt::format(
             "Against the float model, on {} of {}:\n  perplexity: {:.2f} -> {:.2f}\n  KL divergence: {:.4f}\n  top-1 "
             "agreement: {:.1f}%\n",
             counted(scores.tokens(), "token"), origins.at(outcome.checked_on), scores.expected_perplexity(),
             scores.actual_perplexity(), scores.kl(), 100 * scores.agreement());
}

Json language_model_json(const LanguageCheck& check) {
  const auto times = [](const BeforeAfter<std::optional<double>>& time) {
    return Json{{"before", to_json(time.before)}, {"after", to_json(time.after)}};
  };
  return {{"perplexity", {{"before", check.scores.expected_perplexity()}, {"after", check.scores.actual_perplexity()}}},
          {"kl", check.scores.kl()},
          {"top1_agreement", check.scores.agreement()},
          {"tokens", check.scores.tokens()},
          {"prompt_tokens", check.prompt_tokens},
          {"prompt_ms", times(check.prompt_ms)},
          {"decode_ms", times(check.decode_ms)},
          {"long_context", check.long_context},
          {"long_decode_ms", times(check.long_decode_ms)}};
}

Json matrices_json(std::span<const StoredMatrix> matrices) {
  Json json = Json::array();
  for (const auto& [nodes, format, is_scaled, bytes] : matrices)
    json.push_back({{"nodes", nodes},
                    {"type", name_of(format.type)},
                    {"block_size", format.block_size},
                    {"wide_outputs", format.wide_outputs},
                    {"scaled", is_scaled},
                    {"bytes", bytes}});
  return json;
}

void advise_on_language_model(const Outcome& outcome, const Options& options, Log& log) {
  const LanguageCheck& check = *outcome.language_model;
  if (check.scores.kl() > poor_kl && !options.max_kl) {
    log.warn("The KL divergence from the float model is {:.2f}, and only {:.0f}% of the most likely tokens agree. {}",
             check.scores.kl(), 100 * check.scores.agreement(), ways_to_lower_kl(outcome, options));
  }
  const auto& [before, after] = check.decode_ms;
  if (!before || !is_slower({*before, *after}) || outcome.provider != Provider::cpu || !traits(outcome.target).is_local)
    return;
  log.warn("The result decodes more slowly than the float model on this machine. {}",
           outcome.integer_compute == true
               ? "The model may be too small to gain from smaller weights."
               : try_one_of(outcome, {"--target cpu -p w8a32 --weight-form nbits",
                                      "--target cpu -p int4 --weight-form nbits --integer-compute"}));
}

std::string ways_to_lower_kl(const Outcome& outcome, const Options& options) {
  if (!options.plan.empty()) return "Make a new plan with wider types.";
  if (options.activation_type || options.precision == Precision::dynamic || options.precision == Precision::fp8) {
    const bool can_widen = !traits(outcome.target).is_local && options.precision != Precision::w8a16;
    return "A language model's activations have outliers, which one scale for each tensor cannot hold. " +
           try_one_of(outcome, {can_widen ? "-p w8a16" : "", "-p w8a32", "-p int4",
                                traits(outcome.target).is_local ? "" : "-p fp16"});
  }
  if (!options.block_size) return "Leave the harmful nodes in float with --exclude-nodes.";
  std::vector<std::string_view> ways;
  if (options.max_size) ways.emplace_back("a higher --max-size");
  if (!options.max_size && !outcome.matrices.empty() && outcome.name.empty() &&
      !accepted(outcome, {"--max-size 1"}).empty())
    ways.emplace_back("--max-size, which gives the most sensitive layers 8 bits");
  if (options.data.empty()) ways.emplace_back("your own text as --data");
  const std::vector flags = accepted(outcome, {options.rounding == Rounding::nearest ? "--rounding gptq" : "",
                                               options.block_size > 32U ? "--block-size 32" : "",
                                               options.precision == Precision::w8a32 ? "-p fp16" : "-p w8a32"});
  ways.insert(ways.end(), flags.begin(), flags.end());
  return ways.empty() ? "Leave the harmful nodes in float with --exclude-nodes."
                      : fmt::format("Try {}.", fmt::join(ways, "; or "));
}

}  // namespace onnxquant
