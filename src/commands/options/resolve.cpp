#include "commands/options/resolve.h"

#include "base/error.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

bool has_flags_that_a_plan_decides(const Options& options) {
  const bool sets_format = options.precision || options.weight_type || options.activation_type || options.per_channel ||
                           options.weight_symmetric || options.activation_symmetric || options.reduce_range ||
                           options.block_size || options.weight_form || options.integer_compute || options.fp8_form ||
                           options.index_transpose || options.fp16_form || options.keep_io_types ||
                           options.integer_io || options.float_where_faster;
  const bool sets_nodes = !options.op_types.empty() || !options.exclude_op_types.empty() ||
                          !options.exclude_nodes.empty() || options.early_stop;
  return sets_format || sets_nodes || options.method || options.percentile || options.equalize || options.smooth ||
         options.bias_correction || options.rounding;
}

// These flags only mean something where ranges are measured.
bool asks_for_calibration(const Options& options) {
  return options.samples || !options.task.empty() || options.method || options.percentile || !options.input.empty();
}

// Sets the precision, and perhaps the target, by the first row that fits. Returns the reason.
std::string choose_format(Options& options, const Facts& facts) {
  using enum Facts::Samples;
  const bool has_ranges = facts.samples == real || !options.load_calibration.empty();
  const bool needs_ranges = options.integer_io || options.float_where_faster == true;
  const auto choose = [&](Precision precision, std::optional<Target> target, const char* reason) {
    options.precision = precision;
    if (!options.target && options.weight_form != WeightForm::nbits) options.target = target;
    return reason;
  };
  if ((facts.decoder || facts.predicts_tokens) && !needs_ranges) {
    if (facts.is_in_set) options.block_size = options.block_size.value_or(chosen_block_size);
    return choose(Precision::w8a32, {},
                  "a decoder multiplies one token at a time, so it is as fast as its weights are small");
  }
  if (options.block_size || options.weight_form == WeightForm::nbits || options.integer_compute)
    return choose(Precision::w8a32, facts.is_from_folder ? std::nullopt : std::optional(Target::portable),
                  "the options ask for weights in blocks");
  if (facts.samples == guessed && !needs_ranges)
    return choose(Precision::w8a32, Target::portable,
                  "nothing states the preprocessing of the images, and this format needs no ranges");
  if (has_ranges && facts.generates_waveform && !needs_ranges && !options.method && !options.percentile) {
    // Each pass over the samples takes long here, and neither the methods nor rescue gain anything that can be heard.
    for (auto* method : {&options.equalize, &options.smooth, &options.bias_correction, &options.rescue})
      *method = method->value_or(false);
    options.rounding = options.rounding.value_or(Rounding::nearest);
    return choose(Precision::w8a32, Target::portable,
                  "it generates a waveform, in which 8-bit activations can be heard");
  }
  if (has_ranges)
    return choose(Precision::int8, Target::portable,
                  "real samples show the ranges, and with those integer kernels are the fastest");
  if (needs_ranges || asks_for_calibration(options))
    return choose(Precision::int8, {}, "the options ask for calibration, although there are no real samples");
  return choose(Precision::w8a32, Target::portable, "no real samples reach it, and this format needs no ranges");
}

void resolve_for_language_model(Options& options, const Facts& facts) {
  const bool has_data = facts.samples == Facts::Samples::real;
  if (options.kv_cache && !facts.decoder->has_cached_attention)
    reject(
        "--kv-cache: only ONNX Runtime's GroupQueryAttention can read an 8-bit cache, and this model's cache does not "
        "go straight to one.\nExport it with onnxruntime-genai's builder, or leave the flag out.");
  if (goes_by_levels(options, facts)) {
    options.equalize = options.bias_correction = false;
    options.smooth = options.smooth.value_or(true);
    options.rounding = options.rounding.value_or(Rounding::gptq);
    options.rescue = options.rescue.value_or(options.verify);
  } else {
    if (options.kv_cache)
      reject(
          "--kv-cache needs weights in blocks, for the target cpu: -p w8a32, -p int4 or --max-size, without "
          "--reduce-range, --equalize and --bias-correction.");
    // A few of its channels are far larger than the rest, and a scale that is found at run time serves only those.
    if (has_data && options.target && options.precision == Precision::dynamic)
      options.smooth = options.smooth.value_or(true);
    resolve_methods(options, has_data);
    options.rescue = options.rescue.value_or(has_data && options.verify);
  }
}

void resolve_for_steps(Options& options, const Facts& facts) {
  const bool has_data = facts.samples == Facts::Samples::real;
  const bool is_in_blocks = goes_by_levels(options, facts);
  options.rescue = options.rescue.value_or(has_data && options.verify);
  // Outside blocks, each graph would fit a weight that they share to its own samples, and so give it other values.
  options.equalize = options.equalize.value_or(false);
  options.bias_correction = options.bias_correction.value_or(false);
  options.smooth = options.smooth.value_or(is_in_blocks && has_data);
  options.rounding = options.rounding.value_or(is_in_blocks && has_data ? Rounding::gptq : Rounding::nearest);
  resolve_methods(options, has_data);
}

void resolve_for_graph(Resolved& resolved, const Facts& facts) {
  Options& options = resolved.options;
  const bool has_data = facts.samples == Facts::Samples::real;
  const bool has_statistics = !options.load_calibration.empty();
  if (options.target && options.activation_type && has_statistics && !has_data && !options.rounding)
    resolved.warnings.emplace_back("The accuracy methods are left out, since they need samples. Add --data.");
  resolve_methods(options, has_data);
  options.rescue =
      options.rescue.value_or((has_data || (has_statistics && !options.eval_data.empty())) && options.verify);
}

void resolve_for_size(Options& options, const Options& given) {
  if (!traits(options.target.value_or(Target::cpu)).restores_weights || options.precision == Precision::w4a16)
    reject("--max-size cannot go with the targets tensorrt and qnn. With w4a16, it needs a decoder in float16.");
  if (traits(element_type(*options.weight_type)).bits != 4)
    reject("--max-size cannot go with --weight-type {}: it starts from 4 bits. Leave one out.",
           name_of(*options.weight_type));
  if (given.rescue == true)
    reject("--max-size cannot go with --rescue: all bytes go to the most harmful layers already. Leave one out.");
  options.rescue = false;
}

}  // namespace

bool names_format(const Options& options) {
  return options.precision || options.weight_type || options.activation_type || options.max_size ||
         !options.variants.empty() || !options.plan.empty() ||
         !traits(options.target.value_or(Target::cpu)).restores_weights;
}

bool goes_by_levels(const Options& options, const Facts& facts) {
  if (!facts.decoder || !options.plan.empty() || !options.block_size) return false;
  const bool keeps_types =
      options.precision != Precision::w4a16 || (facts.decoder->has_half_weights && options.keep_io_types != false);
  return keeps_types && traits(options.target.value_or(Target::cpu)).restores_weights &&
         traits(element_type(*options.weight_type)).bits <= 8 && options.reduce_range != true &&
         options.equalize != true && options.bias_correction != true;
}

Resolved resolve(const Options& given, const Facts& facts, bool is_tuning) {
  Resolved resolved{given};
  Options& options = resolved.options;
  if (!options.plan.empty()) {
    if (has_flags_that_a_plan_decides(options))
      resolved.warnings.emplace_back(
          "--plan decides formats, ranges, rounding and nodes, so the options for those have no effect. Edit the "
          "plan.");
    return resolved;
  }
  if (is_tuning && !names_format(options)) options.precision = facts.decoder ? Precision::int4 : Precision::int8;
  if (!names_format(options)) resolved.reason = choose_format(options, facts);
  options.precision = options.precision.value_or(options.max_size ? Precision::int4 : Precision::int8);
  resolve_format(options, facts);
  if (!facts.decoder) {
    resolve_for_graph(resolved, facts);
  } else if (facts.is_in_set) {
    resolve_for_steps(options, facts);
  } else {
    resolve_for_language_model(options, facts);
  }
  if (goes_by_levels(options, facts)) {
    if (!options.load_calibration.empty() && !facts.is_in_set)
      resolved.warnings.emplace_back("--load-calibration has no effect, since weights in blocks need no ranges.");
  } else if (options.max_size) {
    resolve_for_size(options, given);
  }
  return resolved;
}

}  // namespace onnxquant
