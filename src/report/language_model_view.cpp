#include "report/language_model_view.h"

#include "base/formatting/tables.h"
#include "report/summary.h"

namespace onnxquant {
namespace {

// Above this, about a quarter of the most likely tokens change.
constexpr double poor_kl = 0.2;

std::string time_line(std::string_view what, const BeforeAfter<std::optional<double>>& time, const Options& options) {
  if (!time.after) return "";
  const std::string start = fmt::format("Time for {}, on {}: ", what, counted(*options.timing_threads, "thread"));
  if (!time.before) return fmt::format("{}{:.2f} ms\n", start, *time.after);
  return fmt::format("{}{:.2f} ms -> {:.2f} ms ({})\n", start, *time.before, *time.after,
                     ratio_text(*time.before, *time.after, "faster", "slower"));
}

std::string ways_to_lower_kl(const Outcome& outcome, const Options& options) {
  if (!options.plan.empty()) return "Make a new plan with wider types.";
  if (options.activation_type || options.precision == Precision::dynamic || options.precision == Precision::fp8) {
    const std::string_view wider = options.target == Target::qnn ? "-p w8a16, or on a CPU " : "";
    return fmt::format(
        "A language model's activations have outliers, which one scale for each tensor cannot hold. Use {}-p w8a32, or "
        "-p int4 for half that size.",
        wider);
  }
  if (!options.block_size) return "Find the harmful nodes with quantize compare, and name them in --exclude-nodes.";
  std::vector<std::string_view> ways;
  if (options.max_size) ways.emplace_back("a higher --max-size");
  if (!options.max_size && options.precision != Precision::w8a32 && !outcome.matrices.empty())
    ways.emplace_back("--max-size, which gives the most sensitive layers 8 bits");
  if (options.rounding == Rounding::nearest) ways.emplace_back("--rounding gptq");
  if (options.block_size > 32U) ways.emplace_back("--block-size 32");
  if (options.data.empty()) ways.emplace_back("your own text as --data");
  ways.emplace_back(options.precision == Precision::w8a32 ? "-p fp16" : "-p w8a32");
  return fmt::format("Try {}.", fmt::join(ways, "; or "));
}

}  // namespace

std::string matrix_lines(std::span<const StoredMatrix> matrices) {
  std::map<std::pair<unsigned, std::size_t>, std::tuple<BlockFormat, std::size_t, std::uint64_t>> totals;
  for (const StoredMatrix& matrix : matrices) {
    auto& [format, count, bytes] = totals[{matrix.format.bits(), matrix.format.block_size}];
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
  const auto& [scores, quick_scores, prompt_tokens, prompt_ms, decode_ms] = *outcome.language_model;
  static const std::map<CheckedOn, std::string_view> origins{{CheckedOn::held_out, "held-out text"},
                                                             {CheckedOn::eval_data, "--eval-data"},
                                                             {CheckedOn::calibration_samples, "the calibration text"},
                                                             {CheckedOn::own_text, "the model's own text (synthetic)"}};
  return time_line(fmt::format("a prompt of {}", counted(prompt_tokens, "token")), prompt_ms, options) +
         time_line("one token", decode_ms, options) +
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
          {"decode_ms", times(check.decode_ms)}};
}

Json matrices_json(std::span<const StoredMatrix> matrices) {
  Json json = Json::array();
  for (const auto& [nodes, format, is_scaled, bytes] : matrices)
    json.push_back({{"nodes", nodes},
                    {"type", name_of(format.type)},
                    {"block_size", format.block_size},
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
               : "On a CPU the fast forms are -p w8a32 and -p int4, with --weight-form nbits and integer compute.");
}

std::optional<std::string> missed_max_kl(const Outcome& outcome, const Options& options) {
  if (!options.max_kl || outcome.language_model->scores.kl() <= *options.max_kl) return std::nullopt;
  return fmt::format("the KL divergence is {:.4g}, and --max-kl allows {}. No model was written.\n{}",
                     outcome.language_model->scores.kl(), *options.max_kl, ways_to_lower_kl(outcome, options));
}

}  // namespace onnxquant
