#include "pipeline/option_table.h"

#include <algorithm>

#include "datasets/input_spec.h"
#include "passes/override_inputs.h"
#include "pipeline/option_fields.h"

namespace onnxquant {
namespace {

using enum Option::Form;
using enum Option::PathUse;

constexpr std::size_t most_threads = 4096;
constexpr std::size_t most_items = 1'000'000'000;

void set_preprocess(Job& job, bool value) {
  job.skip_symbolic_shapes = job.skip_optimization = job.skip_onnx_shapes = !value;
}

void set_symmetric(Job& job, bool value) { job.weight_symmetric = job.activation_symmetric = value; }

void forget_types(Job& job) { job.weight_type = job.activation_type = std::nullopt; }

void forget_unused_percentile(Job& job) {
  if (job.method != Method::percentile) job.percentile.reset();
}

// clang-format off
std::vector<Option> model_options() {
  return {
      {"model", single, field(&Job::model), "FILE", "The float model: a file, - for standard input, hf:OWNER/REPO[@REVISION][/FILE] or zoo:STUB.", 'm', read},
      {"output", single, field(&Job::output), "FILE",
       "Where the result goes; - is standard output. Default: <stem>_qdq.onnx or <stem>_fp16.onnx, beside the model.",
       'o', written},
      {"config", single, field(&Job::config), "FILE",
       R"(JSON of the form {"quant": {"per_channel": true}}. Flags beat it.)", 'c', read},
      {"overwrite", toggle, field(&Job::overwrite), "", "Replace earlier output files. Default: yes."},
      {"external-data", toggle, field(&Job::external_data), "",
       "Put the weights in <output>.data. Default: if the model had a sidecar, or nears 2 GiB."},
      {"batch-size", single, bounded(&Job::batch_size, 1, most_items), "N", "Fix the first dimension of every input."},
      {"input-shape", list, parsed_by(&Job::input_shape, parse_shape_override), "[NAME=]1x3x224x224",
       "Fix an input's shape. Without names: one for each input, or one for all."},
      {"preprocess", toggle, shorthand(set_preprocess), "", "Run the three steps below. Default: yes."},
      {"skip-symbolic-shapes", on, field(&Job::skip_symbolic_shapes), "", "Leave out symbolic shape inference."},
      {"skip-optimization", on, field(&Job::skip_optimization), "", "Leave out graph optimization."},
      {"skip-onnx-shapes", on, field(&Job::skip_onnx_shapes), "", "Leave out ONNX's shape inference."},
  };
}

std::vector<Option> format_options() {
  return {
      {"target", single, field(&Job::target), "NAME",
       "cpu, tensorrt or qnn: the types, scales and placement that suit that runtime, as defaults."},
      {"precision", single, followed_by(field(&Job::precision), forget_types), "NAME",
       "int8 (default), int16, w8a16, w16a8, w4a8, int4, w4a16, dynamic, fp8 or fp16.", 'p'},
      {"weight-type", single, field(&Job::weight_type), "TYPE",
       "uint8, int8, uint16, int16, uint4 or int4. Beats the precision."},
      {"activation-type", single, field(&Job::activation_type), "TYPE",
       "uint8, int8, uint16 or int16. Beats the precision."},
      {"per-channel", toggle, field(&Job::per_channel), "", "One weight scale for each output channel. Default: no."},
      {"symmetric", toggle, shorthand(set_symmetric), "", "Centre all ranges on zero. Default: no."},
      {"weight-symmetric", toggle, field(&Job::weight_symmetric), "", "The same for weights alone."},
      {"activation-symmetric", toggle, field(&Job::activation_symmetric), "", "The same for activations alone."},
      {"reduce-range", toggle, field(&Job::reduce_range), "",
       "Weights use one bit less, for x86 processors without VNNI. Default: no."},
      {"block-size", single, field(&Job::block_size), "N", "Weights per scale for int4 and w4a16. Default: 128."},
      {"fp8-form", single, field(&Job::fp8_form), "NAME", "qdq (default), or gemm for ONNX Runtime's GemmFloat8."},
      {"index-transpose", single, bounded(&Job::index_transpose, 0, 3), "0..3",
       "The operands that GemmFloat8 gets transposed: none, first, second (default), both."},
      {"fp16-form", single, field(&Job::fp16_form), "NAME", "compute (default), or storage for the constants alone."},
      {"keep-io-types", toggle, field(&Job::keep_io_types), "",
       "With float16, inputs and outputs stay float32. Default: yes."},
      {"integer-io", on, field(&Job::integer_io), "",
       "Inputs and outputs become integer tensors, with their scales in the metadata."},
      {"op-types", list, field(&Job::op_types), "TYPE,...", "Quantize only these operators."},
      {"exclude-op-types", list, field(&Job::exclude_op_types), "TYPE,...", "Leave these operators in float."},
      {"exclude-nodes", list, field(&Job::exclude_nodes), "NAME,...", "Leave these nodes in float. Names may hold *."},
      {"early-stop", single, field(&Job::early_stop), "N", "Quantize only the first N nodes with weights."},
      {"keep-going", on, field(&Job::keep_going), "", "Leave a node that cannot be quantized in float, and warn."},
  };
}

std::vector<Option> accuracy_options() {
  return {
    {"equalize", toggle, field(&Job::equalize), "",
     "Bring the channels between layers to similar sizes. Default of all four: on with --target, and for int4 with --data."},
    {"smooth", toggle, field(&Job::smooth), "", "Move outlying channels of a product's input into its weights."},
    {"rounding", single, field(&Job::rounding), "NAME", "nearest, or gptq, with which weights make up for each other's error."},
    {"bias-correction", toggle, field(&Job::bias_correction), "", "Take each layer's mean error out of its bias."},
  };
}

std::vector<Option> sample_options() {
  return {
      {"data", single, field(&Job::data), "PATH",
       "Tensors (.npz, .npy, .pb, or a folder of them), a folder of images, or text (.txt, .csv, .tsv, .jsonl).",
       0, read},
      {"samples", single, bounded(&Job::samples, 1, most_items), "N",
       "Default: up to 256 from --data, 32 built-in ones, or 10 random ones."},
      {"seed", single, field(&Job::seed), "N", "For generated samples, and for the draw from --data. Default: 0."},
      {"task", single, field(&Job::task), "NAME",
       "random, image-classification, object-detection, image-segmentation, text-classification, feature-extraction "
       "or text-generation. Without --data, these use built-in samples."},
      {"model-id", single, field(&Job::model_id), "ID",
       "A Hub id or a folder with the image preprocessor's config or the tokenizer."},
      {"scale", single, bounded(&Job::scale, 1e-9, 1e9), "X",
       "Images without --model-id become (pixel * scale - mean) / std. Default: 1/255."},
      {"mean", list, for_channels(&Job::mean, false), "X,...", "One, or one for each channel. Default: 0."},
      {"std", list, for_channels(&Job::std, true), "X,...", "One, or one for each channel. Default: 1."},
      {"bgr", toggle, field(&Job::bgr), "", "The model takes blue first. Default: no."},
      {"resize", single, field(&Job::resize), "NAME", "stretch (default), crop or letterbox."},
      {"text-column", list, field(&Job::text_column), "NAME[,NAME]", "A table's column of text, or two for pairs."},
      {"input", repeated, parsed_by(&Job::input, parse_input_spec), "NAME=SPEC",
       "A random input's type, shape and law, each optional: x=float32(1,N,3):U10."},
      {"dim", list, parsed_by(&Job::dim, parse_dim), "NAME=N",
       "The size of a named dimension. Default for random inputs: 8; 1 for a leading batch."},
  };
}

std::vector<Option> calibration_options() {
  return {
      {"method", single, followed_by(field(&Job::method), forget_unused_percentile), "NAME",
       "minmax (default), entropy, percentile or mse."},
      {"percentile", single, bounded(&Job::percentile, 50, 100), "P",
       "The share of values that the percentile method keeps. Default: 99.999."},
      {"save-calibration", single, field(&Job::save_calibration), "FILE",
       "Keep the statistics, for any method and precision.", 0, written},
      {"load-calibration", repeated, field(&Job::load_calibration), "FILE...",
       "Use kept statistics. Several files merge.", 0, read},
      {"threads", single, bounded(&Job::threads, 1, most_threads), "N",
       "Default: the cores this process may use. The result does not depend on it."},
      {"provider", single, field(&Job::provider), "NAME", "Where calibration runs: cpu (default) or cuda."},
  };
}

std::vector<Option> checking_options() {
  return {
      {"verify", toggle, field(&Job::verify), "", "Run both models, and compare them. Default: yes."},
      {"min-sqnr", single, bounded(&Job::min_sqnr, -200, 200), "DB",
       "Exit with 3, and write no model, if an output's signal-to-noise ratio is lower."},
      {"eval-data", single, field(&Job::eval_data), "PATH",
       "Compare on these samples. Default: up to 8 that calibration did not use.", 0, read},
      {"timing-threads", single, bounded(&Job::timing_threads, 1, most_threads), "N",
       "Threads with which the models are timed. Default: 1."},
      {"report", single, field(&Job::report), "FILE", "Write the summary as JSON.", 0, written},
      {"save-plan", single, field(&Job::save_plan), "FILE", "Write each tensor's decisions as editable JSON.", 0, written},
      {"plan", single, field(&Job::plan), "FILE", "Apply such a file, in place of calibration.", 0, read},
  };
}

std::vector<Option> message_options() {
  return {
      {"verbose", counter, followed_by(field(&Job::verbose), [](Job& job) { job.quiet &= job.verbose == 0; }), "",
       "Say more; twice, more still.", 'v'},
      {"quiet", on, followed_by(field(&Job::quiet), [](Job& job) { job.verbose *= job.quiet ? 0 : 1; }), "",
       "Print only warnings and errors.", 'q'},
      {"color", toggle, field(&Job::color), "", "Default: on a terminal, unless NO_COLOR is set."},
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
  static const std::vector<OptionGroup> groups{{"Model", model_options()},
                                               {"Format", format_options()},
                                               {"Accuracy", accuracy_options()},
                                               {"Samples", sample_options()},
                                               {"Calibration", calibration_options()},
                                               {"Checking the result", checking_options()},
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

void apply_options(const GivenOptions& given, Job& job) {
  for (const Option* option : all_options()) {
    const auto found = given.find(option->name);
    if (found == given.end()) continue;
    const Given& said = found->second;
    blaming(*option, said.origin, [&] {
      option->field.set(job, option->form == list ? split_lists(said.texts) : said.texts);
      if (option->field.check) option->field.check(job);
    });
  }
}

std::vector<std::string> flags_for(const Option& option, const Job& job) {
  if (!option.field.get) return {};
  const auto value = option.field.get(job);
  if (value == option.field.get(Job{})) return {};
  if (value.is_boolean()) return {fmt::format("--{}{}", value.get<bool>() ? "" : "no-", option.name)};
  if (option.form == counter) return {value.get<std::size_t>(), fmt::format("--{}", option.name)};
  std::vector<std::string> words;
  // Iterating over a single value gives that value.
  for (const auto& item : value)
    words.push_back(fmt::format("--{}={}", option.name, item.is_string() ? item.get<std::string>() : item.dump()));
  return words;
}

void check_values(const Job& job) {
  for (const Option* option : all_options()) {
    blaming(*option, "", [&] {
      if (option->field.get) option->field.get(job);
      if (option->field.check) option->field.check(job);
    });
  }
}

}  // namespace onnxquant
