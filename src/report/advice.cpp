#include "report/advice.h"

namespace onnxquant {
namespace {

constexpr double poor_db = 20;
constexpr double poor_agreement = 0.9;

bool is_wide(std::optional<IntegerType> type) { return type == IntegerType::int16 || type == IntegerType::uint16; }

std::string ways_to_be_more_accurate(const Outcome& outcome, const Options& options) {
  const CheckedOn checked_on = outcome.checked_on;
  const bool is_generated = checked_on == CheckedOn::random_inputs || checked_on == CheckedOn::built_in_samples;
  if (is_generated && (!options.plan.empty() || !options.load_calibration.empty()))
    return "That is on generated inputs, which the stored ranges may not fit. Pass real samples with --eval-data.";
  if (!options.plan.empty()) return "Try wider types in the plan, or disable some of its quantizers.";
  std::vector<std::string_view> ways;
  if (options.precision == Precision::fp16)
    return "Find the harmful nodes with quantize compare, and name them in --exclude-nodes.";
  if (options.block_size > 32U) ways.emplace_back("--block-size 32");
  if (options.weight_type == IntegerType::int8 && options.reduce_range == false) ways.emplace_back("--reduce-range");
  if (options.per_channel == false && !options.block_size) ways.emplace_back("--per-channel");
  if (options.activation_type) ways.emplace_back(options.method == Method::minmax ? "--method mse" : "--method minmax");
  if (!traits(outcome.target).precisions.contains(Precision::w8a16) || is_wide(options.activation_type)) {
    ways.emplace_back("--precision fp16");
  } else {
    ways.emplace_back("--precision w8a16");
  }
  return fmt::format("Try {}; or find the harmful nodes with quantize compare, and name them in --exclude-nodes.",
                     fmt::join(ways, ", "));
}

std::string_view ways_to_be_faster(const Outcome& outcome, const Options& options) {
  if (!traits(outcome.target).is_local) return "That says little about the target; measure it there.";
  const bool multiplies_bytes = options.activation_type || options.precision == Precision::dynamic;
  const bool has_narrow_weights = options.weight_type == IntegerType::int4 || options.weight_type == IntegerType::uint4;
  if (!options.plan.empty())
    return "Integers gain least in small and depthwise layers; try disabling their quantizers.";
  if (is_wide(options.weight_type) || is_wide(options.activation_type) || has_narrow_weights || !multiplies_bytes) {
    return "This format saves space, or needs other hardware; on a CPU the fast one is --precision int8 --target "
           "cpu.";
  }
  if (options.activation_type == IntegerType::int8) return "On x86, try --activation-type uint8.";
  if (options.weight_type == IntegerType::uint8) return "Try --target cpu.";
  return "Small and depthwise layers gain little from integers; leave them in float with --exclude-nodes.";
}

// Differences of a few microseconds are the cost of calling the runtime, not of the model.
bool is_slower(const BeforeAfter<double>& milliseconds) {
  return milliseconds.after > (1.05 * milliseconds.before) + 0.01;
}

// Returns the floating-point output with the lowest SQNR, or null if none was measured.
const OutputAccuracy* worst_output(const Result& result) {
  const OutputAccuracy* worst = nullptr;
  for (const OutputAccuracy& output : result.outputs) {
    if (output.sqnr_db && (!worst || output.sqnr_db < worst->sqnr_db)) worst = &output;
  }
  return worst;
}

}  // namespace

void advise(const Outcome& outcome, const Options& options, Log& log) {
  const Result& result = outcome.result;
  const bool is_float = result.quantized_nodes == 0 && result.qdq_nodes == 0;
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
  if (const OutputAccuracy* worst = worst_output(result); worst && *worst->sqnr_db < poor_db) {
    log.warn("Output '{}' {}. {}", worst->name,
             *worst->sqnr_db <= -sqnr_limit_db
                 ? "differs from the float model's in shape, or in where it is zero or finite"
                 : fmt::format("has an SQNR of only {:.1f} dB", *worst->sqnr_db),
             ways_to_be_more_accurate(outcome, options));
  }
  for (const OutputAccuracy& output : result.outputs) {
    if (output.agreement && *output.agreement < poor_agreement) {
      log.warn("Output '{}' agrees with the float model's in only {:.1f}% of its values.", output.name,
               100 * *output.agreement);
    }
  }
  if (result.quantized_nodes > 0 && result.latency_ms && is_slower(*result.latency_ms)) {
    log.warn("The result is slower than the float model on this machine. {}", ways_to_be_faster(outcome, options));
  }
}

std::optional<std::string> missed_gate(const Outcome& outcome, const Options& options, Log& log) {
  const Result& result = outcome.result;
  if (!options.min_sqnr) return std::nullopt;
  const OutputAccuracy* worst = worst_output(result);
  if (worst == nullptr) {
    // Label outputs have no SQNR, so they pass the gate only if they are identical.
    const auto differs = std::ranges::find_if(result.outputs, [](const auto& output) { return output.agreement < 1; });
    if (differs != result.outputs.end()) {
      return fmt::format(
          "--min-sqnr: the model has no floating-point output, and '{}' differs from the float model's. "
          "No model was written.",
          differs->name);
    }
    log.warn("--min-sqnr: the model has no floating-point output. The others equal the float model's.");
    return std::nullopt;
  }
  if (*worst->sqnr_db >= *options.min_sqnr) return std::nullopt;
  return fmt::format("output '{}' has {:.2f} dB, and --min-sqnr asks for {}. No model was written.\n{}", worst->name,
                     *worst->sqnr_db, *options.min_sqnr, ways_to_be_more_accurate(outcome, options));
}

}  // namespace onnxquant
