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
  refuse_together(options.kv_cache.has_value(), "--kv-cache", has_plan, "--plan", "a plan is applied as it is");
  refuse_together(options.kv_cache.has_value(), "--kv-cache", !options.variants.empty(), "--variants",
                  "transformers.js feeds a float cache");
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

void check_metric_options(const Arguments& arguments) {
  const MetricOptions& metric = arguments.metric;
  const bool has_command = !metric.command.empty();
  if (!has_command && (metric.lower_is_better || metric.timeout))
    reject("--lower-is-better and --metric-timeout need --metric-command.");
  if (has_command &&
      with_context("Invalid value for '--metric-command'", [&] { return split_command(metric.command); }).empty())
    reject("Invalid value for '--metric-command': it is empty.");
  if (!has_command && arguments.options.max_drop > 100)
    reject("Invalid value for '--max-drop': a built-in metric has only 100 points.");
  refuse_together(has_command, "--metric-command", !arguments.options.labels.empty(), "--labels",
                  "there is one metric");
  refuse_together(has_command, "--metric-command", !arguments.options.variants.empty(), "--variants",
                  "it judges one form");
}

// Returns one of the given options that only the search over regions takes.
std::optional<std::string_view> region_search_flag(const TuningOptions& tuning) {
  if (!tuning.state.empty()) return "--state";
  if (!tuning.pattern_cache.empty()) return "--pattern-cache";
  if (!tuning.baseline.empty()) return "--baseline";
  return tuning.latency_command.empty() ? std::nullopt : std::optional("--latency-command");
}

}  // namespace

void settle_without_formats(Arguments& arguments, bool has_reader) {
  Options& options = arguments.options;
  check_values(arguments);
  check_contradictions(options, has_reader);
  check_metric_options(arguments);
  settle_runtime(options);
  if (options.data.empty() && !has_reader && options.samples > most_samples_drawn)
    fail("{} samples are over the limit of {}. Use fewer.", *options.samples, most_samples_drawn);
  options.threads = options.threads.value_or(usable_cores());
  options.timing_threads = options.timing_threads.value_or(1);
}

void check_format(const Arguments& arguments, bool has_reader) {
  const bool has_data = has_reader || !arguments.options.data.empty();
  std::ignore = resolve(arguments.options,
                        {has_data ? Facts::Samples::real : Facts::Samples::none, arguments.files.is_from_folder},
                        arguments.choice.is_tuning);
}

void settle(Arguments& arguments, const Facts& facts, Log& log) {
  if (!facts.is_language_model()) require_no_decoder_options(arguments.options);
  Resolved resolved = resolve(arguments.options, facts, arguments.choice.is_tuning);
  if (const auto flag = region_search_flag(arguments.tuning); flag && goes_by_levels(resolved.options, facts))
    reject("{} cannot go with a decoder in blocks, which is tuned by its size. Leave it out, or name -p int8.", *flag);
  for (const std::string& warning : resolved.warnings) log.warn("{}", warning);
  arguments.choice.given = std::exchange(arguments.options, std::move(resolved.options));
  arguments.choice.facts = facts;
  arguments.choice.reason = std::move(resolved.reason);
}

bool would_accept(const Arguments& settled, std::string_view flags) {
  GivenOptions added;
  Given* last = nullptr;
  for (const std::string& word : split(flags, ' ')) {
    if (word.starts_with('-')) last = &added[word == "-p" ? "precision" : word.substr(2)];
    if (last) last->texts = {word.starts_with('-') ? "true" : word};
  }
  // As on a command line, a type that was typed beats a precision.
  for (const char* name : {"weight-type", "activation-type"}) {
    if (settled.flags.contains(name)) added.try_emplace(name, settled.flags.at(name));
  }
  try {
    Arguments changed = settled;
    changed.options = settled.choice.given;
    apply_options(added, changed);
    check_contradictions(changed.options, /*has_reader=*/false);
    const Facts& facts = settled.choice.facts;
    if (!facts.is_language_model()) require_no_decoder_options(changed.options);
    const Options options = resolve(changed.options, facts, settled.choice.is_tuning).options;
    return facts.samples != Facts::Samples::guessed || !options.plan.empty() || !recipe_of(options).needs_ranges();
  } catch (const Error&) {
    return false;
  }
}

void require_no_decoder_options(const Options& options) {
  for (const auto& [given, flag] : {std::pair{options.max_kl.has_value(), "--max-kl"},
                                    {options.kv_cache.has_value(), "--kv-cache"},
                                    {options.sequence_length.has_value(), "--sequence-length"}}) {
    if (!given) continue;
    reject(
        "{} is for language models: those that take 'input_ids' of any length and a key/value cache, and give "
        "'logits'.\n"
        "Their samples must be text. For one without a cache, add --data and --task text-generation.",
        flag);
  }
}

void require_set_options(const Arguments& arguments, std::size_t graphs) {
  const Options& options = arguments.options;
  const std::string_view subject = graphs > 1 ? "a folder of several graphs" : "--variants";
  const auto refuse = [&](bool given, std::string_view flag) {
    if (given) reject("{} cannot go with {}. It is for one model; name its file with -m.", flag, subject);
  };
  for (const auto& [given, flag] : {std::pair{!options.plan.empty(), "--plan"},
                                    {!options.save_plan.empty(), "--save-plan"},
                                    {!options.load_calibration.empty(), "--load-calibration"},
                                    {!options.save_calibration.empty(), "--save-calibration"},
                                    {options.max_size.has_value(), "--max-size"}})
    refuse_together(given, flag, !options.variants.empty(), "--variants", "it is for one form of the model");
  if (const auto flag = region_search_flag(arguments.tuning)) refuse(true, *flag);
  refuse(!arguments.other.png.empty(), "--png");
  refuse(options.integer_io, "--integer-io");
  refuse(options.fp8_form == Fp8Form::gemm, "--fp8-form gemm");
  refuse(graphs > 1 && input_shapes_of(options).any(), "--batch-size or --input-shape");
  const bool has_format = options.precision || options.weight_type || options.activation_type || options.weight_form ||
                          options.keep_io_types == false ||
                          (options.target && options.target != Target::web && options.target != Target::cpu);
  refuse_together(!options.variants.empty(), "--variants", has_format,
                  "a precision, a type, a form or another target than web", "each variant has its own");
}

void settle_tuning(Arguments& arguments) {
  const Options& options = arguments.options;
  constexpr std::string_view reason = "there is one threshold";
  refuse_together(options.min_sqnr.has_value(), "--min-sqnr", options.max_drop.has_value(), "--max-drop", reason);
  refuse_together(options.min_sqnr.has_value(), "--min-sqnr", options.max_kl.has_value(), "--max-kl", reason);
  if (!options.labels.empty() && !options.max_drop) reject("--labels needs --max-drop, which is what tune aims at.");
  if (arguments.options.fp8_form == Fp8Form::gemm)
    reject("tune cannot go with --fp8-form gemm, which does not run on a CPU.");
  if (arguments.options.keep_io_types == false)
    reject("tune cannot go with --no-keep-io-types: its candidates take the float model's inputs.");
  if (!arguments.tuning.latency_command.empty()) {
    const auto words = with_context("Invalid value for '--latency-command'",
                                    [&] { return split_command(arguments.tuning.latency_command); });
    if (words.empty() || arguments.tuning.latency_command.find("{}") == std::string::npos)
      reject("Invalid value for '--latency-command': it needs a {{}} where the model's file goes.");
  }
  arguments.choice.is_tuning = true;
  arguments.options.verify = true;
  // The search makes both of these decisions itself, from measurements.
  arguments.options.rescue = false;
  arguments.options.float_where_faster = false;
  arguments.options.target = arguments.options.target.value_or(Target::cpu);
}

}  // namespace onnxquant
