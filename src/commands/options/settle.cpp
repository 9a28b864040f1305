#include "commands/options/settle.h"

#include "base/os/process.h"
#include "base/os/resources.h"
#include "commands/options/option_table.h"
#include "commands/options/runtime_options.h"
#include "commands/options/stage_options.h"
#include "data/tensors/tensor_files.h"

namespace onnxquant {
namespace {

void refuse_together(bool first_given, std::string_view first, bool second_given, std::string_view second,
                     std::string_view reason) {
  if (first_given && second_given) reject("{} cannot go with {}: {}. Leave one out.", first, second, reason);
}

void check_contradictions(const Options& options, bool has_reader) {
  const bool has_plan = !options.plan.empty();
  const bool has_data = has_reader || !options.data.empty();
  refuse_together(options.min_sqnr.has_value(), "--min-sqnr", !options.verify, "--no-verify",
                  "nothing would be measured");
  refuse_together(options.max_kl.has_value(), "--max-kl", !options.verify, "--no-verify", "nothing would be measured");
  refuse_together(options.max_drop.has_value(), "--max-drop", !options.verify, "--no-verify",
                  "nothing would be measured");
  refuse_together(options.max_size.has_value(), "--max-size", has_plan, "--plan", "a plan is applied as it is");
  refuse_together(!options.eval_data.empty(), "--eval-data", !options.verify, "--no-verify",
                  "nothing would be measured");
  refuse_together(options.verify_provider != Provider::cpu, "--verify-provider", !options.verify, "--no-verify",
                  "nothing would run there");
  refuse_together(options.rescue == true, "--rescue", !options.verify, "--no-verify", "nothing would be measured");
  refuse_together(options.rescue == true, "--rescue", has_plan, "--plan", "a plan is applied as it is");
  refuse_together(has_plan, "--plan", !options.save_calibration.empty(), "--save-calibration",
                  "a plan needs no calibration");
  refuse_together(has_plan, "--plan", !options.load_calibration.empty(), "--load-calibration",
                  "a plan needs no calibration");
  const bool has_tensors = has_reader || is_tensor_file(options.data);
  refuse_together(!options.input.empty(), "--input", has_tensors, "tensors in --data", "it describes random inputs");
  refuse_together(!options.dim.empty(), "--dim", has_tensors, "tensors in --data", "they have their own sizes");
  refuse_together(!options.model_id.empty(), "--model-id", image_options_of(options).any(),
                  "--scale, --mean, --std, --bgr or --resize", "both say how images are preprocessed");
  if (options.text_column.size() > 2) reject("Invalid value for '--text-column': give one name, or two for pairs.");
  refuse_together(lower_case(options.task) == "random", "--task random", has_data, "--data",
                  "the data would not be used");
  refuse_together(has_reader, "A sample reader", !options.data.empty(), "--data", "both bring the samples");
  const auto has_other_batch = [&](const std::string& text) {
    const Shape shape = parse_shape_override(text).shape;
    return !shape.empty() && std::cmp_not_equal(shape.front(), options.batch_size.value_or(0));
  };
  refuse_together(options.batch_size.has_value(), "--batch-size",
                  std::ranges::any_of(options.input_shape, has_other_batch), "this --input-shape",
                  "their first sizes differ");
  refuse_together(options.percentile.has_value(), "--percentile",
                  options.method && options.method != Method::percentile,
                  fmt::format("--method {}", name_of(options.method.value_or(Method::minmax))), "that method has none");
}

void warn_of_flags_beside_plan(const Options& options, Log& log) {
  const bool sets_format = options.precision || options.weight_type || options.activation_type || options.per_channel ||
                           options.weight_symmetric || options.activation_symmetric || options.reduce_range ||
                           options.block_size || options.weight_form || options.integer_compute || options.fp8_form ||
                           options.index_transpose || options.fp16_form || options.keep_io_types ||
                           options.integer_io || options.float_where_faster;
  const bool sets_nodes = !options.op_types.empty() || !options.exclude_op_types.empty() ||
                          !options.exclude_nodes.empty() || options.early_stop;
  if (sets_format || sets_nodes || options.method || options.percentile || options.equalize || options.smooth ||
      options.bias_correction || options.rounding) {
    log.warn(
        "--plan decides formats, ranges, rounding and nodes, so the options for those have no effect. Edit the plan.");
  }
}

}  // namespace

void settle_without_formats(Arguments& arguments, bool has_reader) {
  Options& options = arguments.options;
  check_values(arguments);
  check_contradictions(options, has_reader);
  settle_runtime(options);
  if (options.data.empty() && !has_reader && options.samples > most_samples_drawn)
    fail("{} samples are over the limit of {}. Use fewer.", *options.samples, most_samples_drawn);
  options.threads = options.threads.value_or(usable_cores());
  options.timing_threads = options.timing_threads.value_or(1);
}

void settle(Arguments& arguments, bool has_reader, Log& log, bool lacks_samples) {
  settle_without_formats(arguments, has_reader);
  Options& options = arguments.options;
  arguments.unsettled = options;
  if (!options.plan.empty()) return warn_of_flags_beside_plan(options, log);
  settle_formats(options, {.is_folder = arguments.files.is_from_folder, .lacks_samples = lacks_samples});
  const bool has_data = has_reader || !options.data.empty();
  if (options.target && options.activation_type && !options.load_calibration.empty() && !has_data && !options.rounding)
    log.warn("The accuracy methods of --target are left out, since they need samples. Add --data.");
  settle_methods(options, has_data);
  const bool has_real_samples = has_data || (!options.load_calibration.empty() && !options.eval_data.empty());
  options.rescue = options.rescue.value_or(has_real_samples && options.verify);
}

bool goes_by_levels(const Options& options, const Decoder& decoder) {
  if (!options.plan.empty() || !options.block_size) return false;
  const bool keeps_types =
      options.precision != Precision::w4a16 || (decoder.has_half_weights && options.keep_io_types != false);
  const bool needs_statistics = !options.save_calibration.empty() || !options.load_calibration.empty();
  return keeps_types && !needs_statistics && options.target.value_or(Target::cpu) == Target::cpu &&
         traits(element_type(*options.weight_type)).bits <= 8 && options.reduce_range != true &&
         options.equalize != true && options.bias_correction != true;
}

void require_no_decoder_options(const Options& options) {
  for (const auto& [given, flag] : {std::pair{options.max_size.has_value(), "--max-size"},
                                    {options.max_kl.has_value(), "--max-kl"},
                                    {options.sequence_length.has_value(), "--sequence-length"}}) {
    if (!given) continue;
    reject(
        "{} is for language models: those that take 'input_ids' of any length and a key/value cache, and give "
        "'logits'.\n"
        "Their samples must be text. For one without a cache, add --data and --task text-generation.",
        flag);
  }
}

void settle_for_model(Arguments& arguments, const std::optional<Decoder>& decoder, Log& log) {
  Options& options = arguments.options;
  if (!decoder) return require_no_decoder_options(options);
  if (!options.plan.empty()) return;
  options = arguments.unsettled;
  settle_formats(options, {.is_folder = arguments.files.is_from_folder, .is_decoder = true});
  if (std::exchange(options.rescue, false) == true)
    log.warn("--rescue has no effect on a language model. Use --max-size to trade size for accuracy.");
  if (goes_by_levels(options, *decoder)) {
    options.equalize = options.bias_correction = false;
    options.smooth = options.smooth.value_or(true);
    options.rounding = options.rounding.value_or(Rounding::gptq);
  } else if (options.max_size) {
    reject(
        "--max-size cannot go with another target than cpu, --reduce-range, --equalize, --bias-correction, stored "
        "statistics, or "
        "w4a16 from a float32 model.");
  } else {
    settle_methods(options, !options.data.empty());
  }
}

void settle_for_steps(Arguments& arguments, const Decoder& decoder, bool has_data) {
  Options& options = arguments.options;
  const std::optional<bool> rescue = options.rescue;
  options = arguments.unsettled;
  if (leaves_format_open(options) && !options.block_size) options.block_size = chosen_block_size;
  settle_formats(options, {.is_folder = true, .is_decoder = true});
  const bool is_in_blocks = goes_by_levels(options, decoder);
  options.rescue = rescue == true && !is_in_blocks;
  // Outside blocks, each graph would fit a weight that they share to its own samples, and so give it other values.
  options.equalize = options.equalize.value_or(false);
  options.bias_correction = options.bias_correction.value_or(false);
  options.smooth = options.smooth.value_or(is_in_blocks && has_data);
  options.rounding = options.rounding.value_or(is_in_blocks && has_data ? Rounding::gptq : Rounding::nearest);
  settle_methods(options, has_data);
}

void require_set_options(const Options& options, std::size_t graphs) {
  const std::string_view subject = graphs > 1 ? "a folder of several graphs" : "--variants";
  const auto refuse = [&](bool given, std::string_view flag) {
    if (given) reject("{} cannot go with {}. It is for one model; name its file with -m.", flag, subject);
  };
  refuse(!options.plan.empty(), "--plan");
  refuse(!options.save_plan.empty(), "--save-plan");
  refuse(!options.load_calibration.empty(), "--load-calibration");
  refuse(!options.save_calibration.empty(), "--save-calibration");
  refuse(options.max_size.has_value(), "--max-size");
  refuse(options.integer_io, "--integer-io");
  refuse(options.fp8_form == Fp8Form::gemm, "--fp8-form gemm");
  refuse(graphs > 1 && input_shapes_of(options).any(), "--batch-size or --input-shape");
  const bool names_format = options.precision || options.weight_type || options.activation_type ||
                            options.weight_form || options.keep_io_types == false ||
                            options.target.value_or(Target::cpu) != Target::cpu;
  refuse_together(!options.variants.empty(), "--variants", names_format,
                  "a precision, a type, a form or another target than cpu", "each variant has its own");
}

void settle_tuning(Arguments& arguments) {
  if (arguments.options.min_sqnr && arguments.options.max_drop)
    reject("--min-sqnr cannot go with --max-drop: there is one threshold. Leave one out.");
  if (arguments.options.max_drop.has_value() == arguments.options.labels.empty())
    reject("--max-drop and --labels need each other.");
  if (arguments.options.fp8_form == Fp8Form::gemm)
    reject("tune cannot go with --fp8-form gemm, which does not run on a CPU.");
  if (arguments.options.keep_io_types == false)
    reject("tune cannot go with --no-keep-io-types: its candidates take the float model's inputs.");
  if (!arguments.options.labels.empty() && !arguments.options.eval_data.empty())
    reject("--labels cannot go with --eval-data: they belong to --data, of which a part is held back.");
  if (!arguments.tuning.latency_command.empty()) {
    const auto words = with_context("Invalid value for '--latency-command'",
                                    [&] { return split_command(arguments.tuning.latency_command); });
    if (words.empty() || arguments.tuning.latency_command.find("{}") == std::string::npos)
      reject("Invalid value for '--latency-command': it needs a {{}} where the model's file goes.");
  }
  arguments.options.verify = true;
  // The search makes both of these decisions itself, from measurements.
  arguments.options.rescue = false;
  arguments.options.float_where_faster = false;
  arguments.options.target = arguments.options.target.value_or(Target::cpu);
  if (!arguments.options.max_drop) arguments.options.min_sqnr = arguments.options.min_sqnr.value_or(20);
}

}  // namespace onnxquant
