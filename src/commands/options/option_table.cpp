#include "commands/options/option_table.h"

#include "base/json/json_file.h"
#include "commands/options/option_fields.h"
#include "commands/options/runtime_options.h"
#include "commands/options/variants.h"
#include "data/synthetic/input_spec.h"
#include "model/passes/override_inputs.h"

namespace onnxquant {
namespace {

using enum Option::Form;
using enum Option::PathUse;
using enum Option::PathKind;

constexpr std::size_t most_threads = 4096;
constexpr std::size_t most_items = 1'000'000'000;

void set_preprocess(Arguments& arguments, bool value) {
  arguments.options.skip_symbolic_shapes = arguments.options.skip_optimization = arguments.options.skip_onnx_shapes =
      !value;
}

void set_symmetric(Arguments& arguments, bool value) {
  arguments.options.weight_symmetric = arguments.options.activation_symmetric = value;
}

// As in winml, `-p int4 -p fp16` means both, as MatMulNBits. Of any other precisions, the last one counts.
Option::Field precision_field() {
  Option::Field tied = field(&Options::precision);
  tied.set = [](Arguments& arguments, std::span<const std::string> texts) {
    std::vector<Precision> given;
    parse_values(texts, given);
    if (given.empty()) return;
    const bool is_both = std::set(given.begin(), given.end()) == std::set{Precision::int4, Precision::fp16};
    arguments.options.precision = is_both ? Precision::w4a16 : given.back();
    if (is_both && !arguments.options.target)
      arguments.options.weight_form = arguments.options.weight_form.value_or(WeightForm::nbits);
    arguments.options.weight_type = arguments.options.activation_type = std::nullopt;
  };
  return tied;
}

Option::Field variants_field() {
  Option::Field tied = field(&Options::variants);
  tied.check = [](const Arguments& arguments) { variants_named(arguments.options.variants); };
  for (const Variant& variant : variants_named(std::vector<std::string>{"all"})) tied.choices.push_back(variant.name);
  tied.choices.emplace_back("all");
  return tied;
}

void forget_unused_percentile(Arguments& arguments) {
  if (arguments.options.method != Method::percentile) arguments.options.percentile.reset();
}

void forget_provider_setup(Arguments& arguments) {
  Options& options = arguments.options;
  if (options.provider != Provider::cpu || options.verify_provider != Provider::cpu) return;
  options.provider_library.clear();
  options.provider_option.clear();
}

void forget_unused_provider(Arguments& arguments) {
  if (arguments.options.verify) return;
  arguments.options.verify_provider = Provider::cpu;
  forget_provider_setup(arguments);
}

// clang-format off
std::vector<Option> model_options() {
  return {
      {"model", single, field(&FileOptions::model), "FILE", "The float model: a file, an export folder, - for standard input, hf:OWNER/REPO[@REVISION][/FILE] or zoo:STUB.", 'm', read, file_or_stream},
      {"output", single, field(&FileOptions::output), "FILE",
       "Where the result goes; - is standard output. Default: <stem>_qdq.onnx or <stem>_fp16.onnx beside the model, or <folder>_qdq.",
       'o', written, file_or_stream},
      {"config", single, field(&FileOptions::config), "FILE",
       R"(JSON of the form {"quant": {"per_channel": true}}. Flags beat it.)", 'c', read},
      {"overwrite", toggle, field(&Options::overwrite), "", "Replace earlier output files. Default: yes."},
      {"external-data", toggle, field(&Options::external_data), "",
       "Put the weights in <output>.data. Default: if the model had a sidecar, or nears 2 GiB."},
      {"batch-size", single, bounded(&Options::batch_size, 1, most_items), "N", "Fix the first dimension of every input."},
      {"input-shape", list, parsed_by(&Options::input_shape, parse_shape_override), "[NAME=]1x3x224x224",
       "Fix an input's shape. Without names: one for each input, or one for all."},
      {"preprocess", toggle, shorthand(set_preprocess), "", "Run the three steps below. Default: yes."},
      {"skip-symbolic-shapes", on, field(&Options::skip_symbolic_shapes), "", "Leave out symbolic shape inference."},
      {"skip-optimization", on, field(&Options::skip_optimization), "", "Leave out graph optimization."},
      {"skip-onnx-shapes", on, field(&Options::skip_onnx_shapes), "", "Leave out ONNX's shape inference."},
  };
}

std::vector<Option> format_options() {
  return {
      {"target", single, field(&Options::target), "NAME",
       "portable, cpu, openvino, arm, web, tensorrt or qnn: the types, scales and placement that suit that runtime, as defaults."},
      {"precision", single, precision_field(), "NAME",
       "int8, int16, w8a16, w16a8, w4a8, int4, w4a16, w8a32, dynamic, fp8 or fp16. Default: int8 for the target portable with real samples; w8a32 without, and for a language model.", 'p'},
      {"weight-type", single, field(&Options::weight_type), "TYPE",
       "uint8, int8, uint16, int16, uint4 or int4. Beats the precision."},
      {"activation-type", single, field(&Options::activation_type), "TYPE",
       "uint8, int8, uint16 or int16. Beats the precision."},
      {"per-channel", toggle, field(&Options::per_channel), "", "One weight scale for each output channel. Default: on with a target."},
      {"symmetric", toggle, shorthand(set_symmetric), "", "Centre all ranges on zero. Default: no."},
      {"weight-symmetric", toggle, field(&Options::weight_symmetric), "", "Centre only the weights' ranges on zero."},
      {"activation-symmetric", toggle, field(&Options::activation_symmetric), "", "Centre only the activations' ranges on zero."},
      {"reduce-range", toggle, field(&Options::reduce_range), "",
       "Limit the weights, so that x86 CPUs without VNNI do not saturate. Default: on for the targets portable, cpu, openvino and web."},
      {"max-size", single, bounded(&Options::max_size, 1e-6, 1e9), "MIB", "The most faithful mix of widths whose model files fit, all of a folder together."},
    {"block-size", single, field(&Options::block_size), "N", "Weights per scale for int4, w4a16 and w8a32. Default: 32 for w8a32 and language models, else 128."},
      {"weight-form", single, field(&Options::weight_form), "NAME",
       "qdq, or nbits for ONNX Runtime's MatMulNBits. Default: nbits for the targets cpu, arm and web, and for a folder."},
      {"integer-compute", toggle, field(&Options::integer_compute), "",
       "A 4-bit MatMulNBits rounds its input to 8 bits, which is faster. Default: yes, unless it harms a language model."},
      {"fp8-form", single, field(&Options::fp8_form), "NAME", "qdq (default), or gemm for ONNX Runtime's GemmFloat8."},
      {"index-transpose", single, bounded(&Options::index_transpose, 0, 3), "0..3",
       "The operands that GemmFloat8 gets transposed: none, first, second (default), both."},
      {"fp16-form", single, field(&Options::fp16_form), "NAME", "compute (default), or storage for the constants alone."},
      {"keep-io-types", toggle, field(&Options::keep_io_types), "",
       "With float16, inputs and outputs stay float32. Default: yes."},
      {"integer-io", on, field(&Options::integer_io), "",
       "Inputs and outputs become integer tensors, with their scales in the metadata."},
      {"float-where-faster", toggle, field(&Options::float_where_faster), "",
       "Where 8-bit integers would be slower on a CPU, compute in float and only store the weights small. Default: on for the targets portable, cpu and web."},
      {"op-types", list, field(&Options::op_types), "TYPE,...", "Quantize only these operators."},
      {"exclude-op-types", list, field(&Options::exclude_op_types), "TYPE,...", "Leave these operators in float."},
      {"exclude-nodes", list, field(&Options::exclude_nodes), "NAME,...", "Leave these nodes in float. Names may hold *."},
      {"early-stop", single, field(&Options::early_stop), "N", "Quantize only the first N nodes with weights."},
      {"keep-going", on, field(&Options::keep_going), "", "Leave a node that cannot be quantized in float, and warn."},
  };
}

std::vector<Option> accuracy_options() {
  return {
    {"equalize", toggle, field(&Options::equalize), "",
     "Bring the channels between layers to similar sizes. Default of all four: on with a target, and for weights in blocks with --data."},
    {"smooth", toggle, field(&Options::smooth), "", "Move outlying channels of a MatMul's input into its weights."},
    {"rounding", single, field(&Options::rounding), "NAME", "nearest, or gptq, with which weights make up for each other's error."},
    {"bias-correction", toggle, field(&Options::bias_correction), "", "Take each layer's mean error out of its bias."},
    {"rescue", toggle, field(&Options::rescue), "",
     "Mend a poor result by the least change, keeping the options that you gave, and write no ruined one. Default: on with --data."},
  };
}

std::vector<Option> sample_options() {
  return {
      {"data", single, field(&Options::data), "PATH",
       "Tensors (.npz, .npy, .pb), images, recordings, or a folder of them; text (.txt, .csv, .tsv, .jsonl); .parquet; or hf://datasets/OWNER/REPO[/FILE].",
       0, read, file_or_folder},
      {"samples", single, bounded(&Options::samples, 1, most_items), "N",
       "Default: up to 256 from --data (64 recordings), 32 built-in ones, or 10 random ones."},
      {"seed", single, field(&Options::seed), "N", "For generated samples, and for the draw from --data. Default: 0."},
      {"task", single, field(&Options::task), "NAME",
       "random, or a task of the Hub, such as image-classification, fill-mask or automatic-speech-recognition. "
       "Without --data, it uses built-in samples."},
      {"model-id", single, field(&Options::model_id), "ID",
       "A Hub id or a folder with the preprocessor's config or the tokenizer."},
      {"scale", single, bounded(&Options::scale, 1e-9, 1e9), "X",
       "Images become (pixel * scale - mean) / std. Any of the three replaces a preprocessor's config. Default: 1/255."},
      {"mean", list, for_channels(&Options::mean, false), "X,...", "One, or one for each channel. Default: 0."},
      {"std", list, for_channels(&Options::std, true), "X,...", "One, or one for each channel. Default: 1."},
      {"bgr", toggle, field(&Options::bgr), "", "The model takes blue first. Default: no."},
      {"resize", single, field(&Options::resize), "NAME", "stretch (default), crop or letterbox."},
      {"text-column", list, field(&Options::text_column), "NAME[,NAME]", "A table's column of text, or two for pairs."},
      {"input", repeated, parsed_by(&Options::input, parse_input_spec), "NAME=SPEC",
       "A random input's type, shape and distribution, each optional: x=float32(1,N,3):U10."},
      {"dim", list, parsed_by(&Options::dim, parse_dim), "NAME=N",
       "The size of a named dimension. Default for random inputs: 8; 1 for a leading batch."},
  };
}

std::vector<Option> calibration_options() {
  return {
      {"method", single, followed_by(field(&Options::method), forget_unused_percentile), "NAME",
       "minmax (default), entropy, percentile or mse."},
      {"percentile", single, bounded(&Options::percentile, 50, 100), "P",
       "The share of values that the percentile method keeps. Default: 99.999."},
      {"save-calibration", single, field(&Options::save_calibration), "FILE",
       "Keep the statistics, for any method and precision.", 0, written},
      {"load-calibration", repeated, field(&Options::load_calibration), "FILE...",
       "Use kept statistics. Several files merge.", 0, read},
      {"threads", single, bounded(&Options::threads, 1, most_threads), "N",
       "Default: the cores this process may use. The result does not depend on it."},
      {"provider", single, field(&Options::provider), "NAME", "Where calibration runs: cpu (default) or cuda."},
  };
}

std::vector<Option> language_model_options() {
  return {
      {"kv-cache", single, field(&Options::kv_cache), "TYPE",
       "int8 keeps the key/value cache in 8 bits, with calibrated scales. Default: the model's own type."},
      {"max-kl", single, bounded(&Options::max_kl, 0, 1e9), "X",
       "Exit with 3, and write no model, if the KL divergence of the next-token distribution is higher."},
      {"sequence-length", single, bounded(&Options::sequence_length, 2, 1'000'000), "N", "Tokens in each window of text. Default: 256."},
  };
}

std::vector<Option> folder_options() {
  return {
      {"variants", list, variants_field(), "NAME,...", "Write the files of transformers.js: q8, int8, uint8, fp16, q4, q4f16, or all."},
  };
}

std::vector<Option> checking_options() {
  return {
      {"verify", toggle, followed_by(field(&Options::verify), forget_unused_provider), "", "Run both models, and compare them. Default: yes."},
      {"min-sqnr", single, bounded(&Options::min_sqnr, -200, 200), "DB",
       "Exit with 3, and write no model, if an output's SQNR (signal-to-noise ratio) is lower."},
      {"eval-data", single, field(&Options::eval_data), "PATH",
       "Compare on these samples. Default: up to 32 that are held out of --data.", 0, read, file_or_folder},
      {"labels", single, field(&Options::labels), "FILE|COLUMN",
       "Classes, transcripts or scores: a table of file and label, a list in the data's order, or a column of the data. Boxes: COCO's JSON or YOLO's folder. Entities: CoNLL."},
      {"max-drop", single, bounded(&Options::max_drop, 0, 1e15), "POINTS",
       "Exit with 3, and write no model, if the task's metric, such as top-1, mAP or the word error rate, gets worse by more."},
      {"time-limit", single, bounded(&Options::time_limit, 0, 1e9), "SECONDS",
       "Once the run has taken so long, rescue and tune end with the best so far. Default: no limit."},
      {"timing-threads", single, bounded(&Options::timing_threads, 1, most_threads), "N",
       "Threads with which the models are timed. Default: 1."},
      {"report", single, field(&Options::report), "FILE", "Write the summary as JSON.", 0, written},
      {"save-plan", single, field(&Options::save_plan), "FILE", "Write each tensor's decisions as editable JSON.", 0, written},
      {"plan", single, field(&Options::plan), "FILE", "Apply such a file, in place of calibration.", 0, read},
  };
}

std::vector<Option> runtime_options() {
  return {
      {"runtime", single, field(&Options::runtime), "PATH",
       "Your own ONNX Runtime: its library, or a Python environment. Default: $QUANTIZE_RUNTIME, or the bundled one.", 0, read, file_or_folder},
      {"verify-provider", single, followed_by(field(&Options::verify_provider), forget_provider_setup), "NAME",
       "Where the result is checked and timed: cpu (default), cuda, tensorrt, qnn, openvino or webgpu."},
      {"provider-library", single, field(&Options::provider_library), "FILE", "That provider's plug-in.", 0, read},
      {"provider-option", repeated, parsed_by(&Options::provider_option, parse_provider_option), "KEY=VALUE", "An option of that provider."},
  };
}

std::vector<Option> message_options() {
  return {
      {"verbose", counter, followed_by(field(&MessageOptions::verbose), [](Arguments& arguments) { arguments.messages.quiet &= arguments.messages.verbose == 0; }), "",
       "Say more; twice, more still.", 'v'},
      {"quiet", on, followed_by(field(&MessageOptions::quiet), [](Arguments& arguments) { arguments.messages.verbose *= arguments.messages.quiet ? 0 : 1; }), "",
       "Print only warnings and errors.", 'q'},
      {"color", toggle, field(&MessageOptions::color), "", "Default: on a terminal, unless NO_COLOR is set."},
  };
}
// clang-format on

template <typename Work>
void blaming(const Option& option, std::string_view origin, const Work& work) {
  with_context(fmt::format("{}{}Invalid value for '--{}'", origin, origin.empty() ? "" : ": ", option.name), work);
}

std::vector<std::string> split_lists(std::span<const std::string> texts) {
  std::vector<std::string> items;
  for (const std::string& text : texts) std::ranges::move(split(text, ','), std::back_inserter(items));
  std::erase(items, "");
  return items;
}

}  // namespace

std::string Option::key() const {
  std::string text(name);
  std::ranges::replace(text, '-', '_');
  return text;
}

const std::vector<OptionGroup>& option_groups() {
  static const std::vector<OptionGroup> groups{{"Model", model_options(), true},
                                               {"Format", format_options(), true},
                                               {"Accuracy", accuracy_options(), true},
                                               {"Samples", sample_options()},
                                               {"Calibration", calibration_options(), true},
                                               {"Language models", language_model_options()},
                                               {"Export folders", folder_options()},
                                               {"Checking the result", checking_options()},
                                               {"Runtime", runtime_options()},
                                               {"Messages", message_options()}};
  return groups;
}

std::vector<const Option*> main_options() {
  std::vector<const Option*> options;
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) options.push_back(&option);
  }
  return options;
}

std::vector<const Option*> all_options() {
  std::vector<const Option*> options = main_options();
  for (const Option& option : command_options()) options.push_back(&option);
  return options;
}

void apply_options(const GivenOptions& given, Arguments& arguments) {
  for (const Option* option : all_options()) {
    const auto found = given.find(option->name);
    if (found == given.end()) continue;
    const Given& said = found->second;
    blaming(*option, said.origin, [&] {
      // A lone comma stands for an empty list, also where commas do not separate the values.
      const bool splits =
          option->form == list || (option->form == repeated && said.texts == std::vector<std::string>{","});
      option->field.set(arguments, splits ? split_lists(said.texts) : said.texts);
      if (option->field.check) option->field.check(arguments);
    });
  }
}

std::vector<std::string> flags_for(const Option& option, const Arguments& arguments) {
  if (!option.field.get) return {};
  const auto value = option.field.get(arguments);
  if (value == option.field.get(Arguments{})) return {};
  if (value.is_boolean()) return {fmt::format("--{}{}", value.get<bool>() ? "" : "no-", option.name)};
  if (option.form == counter) return {value.get<std::size_t>(), fmt::format("--{}", option.name)};
  std::vector<std::string> words;
  // Iterating over a single value gives that value.
  for (const auto& item : value)
    words.push_back(fmt::format("--{}={}", option.name, item.is_string() ? item.get<std::string>() : item.dump()));
  return words;
}

bool changes_result(const Option& option) {
  constexpr std::array neutral{"model", "output", "overwrite", "threads", "verbose", "quiet", "color"};
  return std::ranges::count(neutral, option.name) == 0;
}

Json options_json(const Arguments& arguments) {
  Json json = Json::object();
  for (const Option* option : main_options()) {
    if (option->field.get && option->name != "config") json[option->key()] = option->field.get(arguments);
  }
  return json;
}

void check_values(const Arguments& arguments) {
  for (const Option* option : all_options()) {
    blaming(*option, "", [&] {
      if (option->field.get) option->field.get(arguments);
      if (option->field.check) option->field.check(arguments);
    });
  }
}

}  // namespace onnxquant
