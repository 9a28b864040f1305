#include "command_table.h"

#include <algorithm>

#include "commands/commands.h"

namespace onnxquant {
namespace {

constexpr std::string_view main_opening = R"(Makes a float ONNX model small and fast, and checks the result.

Usage: quantize -m MODEL [options]
       quantize COMMAND [options]

Examples:
  quantize -m model.onnx --data calib.npz --target cpu
      the fastest form for ONNX Runtime on a CPU; writes model_qdq.onnx
  quantize -m resnet.onnx --model-id microsoft/resnet-50 --data photos/
      calibrated on images, preprocessed as that model's config says
  quantize -m hf:Xenova/all-MiniLM-L6-v2 --data sentences.txt
      a model from the Hugging Face Hub, calibrated on text
  quantize -m whisper/ -o whisper-int8/ --data recordings/ --target cpu
      a whole export folder, with the format that suits each of its graphs
  quantize -m seen -o small --metric-command 'python score.py' --max-drop 0.5
      all models of a recording, judged by the application's own metric
  quantize -m model.onnx --data calib.npz --min-sqnr 25 --report report.json
      for CI: fails unless each output has an SQNR of 25 dB
  quantize -m model.onnx -p w8a16 --exclude-nodes 'head/*' --dim tokens=128
      16-bit activations and a float head, on random inputs
)";

constexpr std::string_view record_opening =
    R"(Runs an application as it is, and keeps a sample of what it feeds each ONNX model.

Usage: quantize record -o FOLDER [options] -- COMMAND...

Example:
  quantize record -o seen -- python ocr.py scans/
  quantize -m seen -o small
)";

constexpr std::string_view try_opening =
    R"(Runs an application with the results in the place of its float models, and changes none of its files.

Usage: quantize try FOLDER -- COMMAND...

Example:
  quantize try small -- python ocr.py new_scans/
)";

constexpr std::string_view sample_opening =
    R"(Writes the inputs that calibration would see, as 0000.npz, 0001.npz and so on.

Usage: quantize sample -m MODEL -o FOLDER [options]

Example:
  quantize sample -m resnet.onnx --model-id microsoft/resnet-50 --data photos/ -o tensors/
)";

constexpr std::string_view preprocess_opening =
    R"(Infers shapes and optimizes a float model, as the main job does before it calibrates.

Usage: quantize preprocess -m MODEL [options]

Example:
  quantize preprocess -m model.onnx --input-shape 1x3x224x224
)";

constexpr std::string_view print_opening =
    R"(Shows a model, or a .pb or .proto file with a tensor, sequence, function or graph.

Usage: quantize print -m FILE [options]

Example:
  quantize print -m model.onnx --format nodes | grep Conv
)";

constexpr std::string_view select_opening = R"(Cuts out the subgraph between named tensors.

Usage: quantize select -m MODEL [--inputs TENSOR,...] [--outputs TENSOR,...] [options]

Example:
  quantize select -m model.onnx --outputs features -o backbone.onnx
)";

constexpr std::string_view compare_opening =
    R"(Finds where a quantized model's error comes from, and which nodes to leave in float.

Usage: quantize compare -m FLOAT --quantized MODEL [options]

Example:
  quantize compare -m model.onnx --quantized model_qdq.onnx --data eval.npz --html errors.html
)";

constexpr std::string_view profile_opening = R"(Times a model on ONNX Runtime, and shows where the time goes.

Usage: quantize profile -m MODEL [options]

Example:
  quantize profile -m model_qdq.onnx --dim tokens=128 -o profile.json
)";

constexpr std::string_view plot_opening = R"(Turns an ONNX Runtime profile into a table and a chart.

Usage: quantize plot PROFILE.json [options]

Example:
  quantize plot profile.json --kind profile_node --png nodes.png
)";

constexpr std::string_view tune_opening =
    R"(Searches for the fastest placement of Q/DQ nodes that stays accurate.

Usage: quantize tune -m MODEL --data PATH [options]

Examples:
  quantize tune -m model.onnx --data calib.npz --min-sqnr 25 --time-limit 60
  quantize tune -m smollm/ --data text.txt --max-kl 0.03
  quantize tune -m model.onnx --data calib.npz --target tensorrt --latency-command 'trtexec --onnx={} --stronglyTyped'
)";

constexpr std::string_view calibrate_opening =
    R"(Measures the statistics for --load-calibration, or a share of them, and writes no model.

Usage: quantize calibrate -m MODEL [options]

Examples:
  quantize calibrate -m model.onnx --data photos/ --samples 5000 --shard 1/2 -o first.json
  quantize calibrate -m model.onnx --load-calibration first.json second.json -o all.json
)";

constexpr std::string_view batch_opening =
    R"(Quantizes a zoo of models, each in a process of its own, and skips what is up to date.

Usage: quantize batch FOLDER|MODEL... [options]
       quantize batch MANIFEST.json [options]

A model's folder may hold its own quantize.json and calib.npz.

Example:
  quantize batch zoo/ -o quantized/ --target cpu --min-sqnr 20 --junit results.xml
)";

constexpr std::string_view completion_opening =
    R"(Prints a script with which a shell completes commands, flags and values.

Usage: quantize completion bash|zsh|fish

Examples:
  source <(quantize completion bash)
  quantize completion fish | source
)";

}  // namespace

std::vector<OptionGroup> Command::option_groups() const {
  std::vector<OptionGroup> groups = onnxquant::option_groups();
  groups.insert(groups.begin() + 1, {.title = "This command", .options = command_options()});
  for (OptionGroup& group : groups) {
    std::erase_if(group.options, [&](const Option& option) {
      if (std::ranges::count(leaves_out, option.name) > 0) return true;
      return !own_meanings.contains(option.name) &&
             std::ranges::count(takes, group.title) + std::ranges::count(takes, option.name) == 0;
    });
    for (Option& option : group.options)
      option.help = own_meanings.contains(option.name) ? own_meanings.at(option.name) : option.help;
  }
  std::erase_if(groups, [](const OptionGroup& group) { return group.options.empty(); });
  return groups;
}

bool Command::takes_from_config(std::string_view option) const {
  const auto has_it = [&](const OptionGroup& group) {
    return std::ranges::count(group.options, option, &Option::name) > 0;
  };
  return (quantizes || !own_meanings.contains(option)) && std::ranges::any_of(option_groups(), has_it);
}

std::span<const Command> commands() {
  static const std::vector<Command> all{
      {.opening = main_opening,
       .failure = "Quantization failed",
       .takes = {"Model", "Format", "Accuracy", "Samples", "Calibration", "Language models", "Export folders",
                 "Checking the result", "Runtime", "Messages", "metric-command", "lower-is-better", "metric-timeout"},
       .run = quantize_command},
      {.name = "record",
       .purpose = "keep samples of what an application feeds its models",
       .opening = record_opening,
       .failure = "Recording failed",
       .takes = {"overwrite", "Messages"},
       .own_meanings = {{"output", "The folder for the recording."},
                        {"samples",
                         "The most runs that are kept of each model. Default: 256, or as many as take 512 MiB."},
                        {"seed", "It decides which runs are kept. Default: 0."}},
       .runs_program = true,
       .run = record_command},
      {.name = "try",
       .purpose = "run an application on the results",
       .opening = try_opening,
       .failure = "Trying failed",
       .takes = {"results", "Messages"},
       .operand = "results",
       .runs_program = true,
       .run = try_command},
      {.name = "preprocess",
       .purpose = "infer shapes and optimize, and nothing else",
       .opening = preprocess_opening,
       .failure = "Preprocessing failed",
       .takes = {"Model", "runtime", "Messages"},
       .own_meanings = {{"output",
                         "Where the result goes; - is standard output. Default: <stem>_pre.onnx, beside the model."},
                        {"verify", "Run both models on a random input, and compare them. Default: yes."}},
       .run = preprocess_command},
      {.name = "print",
       .purpose = "show a model or a protobuf file",
       .opening = print_opening,
       .failure = "Printing failed",
       .takes = {"format", "external", "Messages"},
       .own_meanings =
           {{"model",
             "A file, - for standard input, hf:OWNER/REPO[@REVISION][/FILE] or zoo:STUB. The flag may be left out."}},
       .operand = "model",
       .run = print_command},
      {.name = "select",
       .purpose = "cut out a subgraph",
       .opening = select_opening,
       .failure = "Selection failed",
       .takes = {"model", "overwrite", "external-data", "inputs", "outputs", "Messages"},
       .own_meanings =
           {{"output",
             "Where the result goes; - is standard output. Default: <stem>_selected.onnx, beside the model."}},
       .run = select_command},
      {.name = "sample",
       .purpose = "write the inputs that calibration would see",
       .opening = sample_opening,
       .failure = "Sampling failed",
       .takes = {"model", "config", "overwrite", "batch-size", "input-shape", "Samples", "sequence-length", "method",
                 "percentile", "threads", "provider", "runtime", "Messages"},
       .own_meanings = {{"output", "The folder for the samples."}},
       .run = sample_command},
      {.name = "compare",
       .purpose = "float against quantized: where the error comes from",
       .opening = compare_opening,
       .failure = "Comparison failed",
       .takes = {"model", "config", "overwrite", "batch-size", "input-shape", "quantized", "labels", "html", "Samples",
                 "sequence-length", "threads", "runtime", "Messages"},
       .own_meanings = {{"samples", "Default: 32, or all with --labels. Tensors are compared on up to 32."},
                        {"sequence-length", "Tokens in each window of a language model's text. Default: 64."},
                        {"report", "Write the findings as JSON."}},
       .run = compare_command},
      {.name = "profile",
       .purpose = "time a model on ONNX Runtime",
       .opening = profile_opening,
       .failure = "Profiling failed",
       .takes = {"config", "overwrite", "batch-size", "input-shape", "repeat", "Samples", "threads", "timing-threads",
                 "runtime", "provider-library", "provider-option", "Messages"},
       .own_meanings =
           {{"model", "The model to time: a file, - for standard input, hf:OWNER/REPO[@REVISION][/FILE] or zoo:STUB."},
            {"output", "Where the runtime's profile goes. Default: <stem>_profile.json, beside the model."},
            {"samples", "The runs are shared among this many samples. Default: 1."},
            {"provider", "Where the model runs: cpu (default) or cuda."}},
       .run = profile_command},
      {.name = "plot",
       .purpose = "turn an ONNX Runtime profile into a table and a chart",
       .opening = plot_opening,
       .failure = "Plotting failed",
       .takes = {"profile", "kind", "with-shape", "csv", "png", "title", "overwrite", "Messages"},
       .operand = "profile",
       .run = plot_command},
      {.name = "tune",
       .purpose = "search for the fastest placement that stays accurate",
       .opening = tune_opening,
       .failure = "Tuning failed",
       .takes = {"Model", "Format", "Accuracy", "Samples", "Calibration", "Language models", "Checking the result",
                 "Runtime", "Messages", "state", "pattern-cache", "baseline", "latency-command", "latency-timeout",
                 "metric-command", "lower-is-better", "metric-timeout"},
       .leaves_out = {"verify", "plan", "rescue", "float-where-faster", "integer-io", "fp16-form", "keep-io-types",
                      "index-transpose", "max-size"},
       .own_meanings =
           {{"target",
             "cpu (default), or any other. For openvino, arm, tensorrt and qnn, add --verify-provider or "
             "--latency-command."},
            {"max-drop",
             "The most points of top-1 on --labels, or of another metric, that may be lost, in place of --min-sqnr."},
            {"max-kl", "The highest KL divergence that a language model may have. Default: 0.02."},
            {"min-sqnr", "The lowest SQNR that any output may have. Default: 20."},
            {"eval-data",
             "Confirm the result on these samples. Default: a quarter of --data, which the search does not see."},
            {"png", "Where the chart of the trade-off goes. Default: <output stem>_tuning.png."}},
       .quantizes = true,
       .run = tune_command},
      {.name = "calibrate",
       .purpose = "measure statistics alone, or a share of them",
       .opening = calibrate_opening,
       .failure = "Calibration failed",
       .takes = {"Model", "Samples", "sequence-length", "load-calibration", "threads", "provider", "eval-data",
                 "runtime", "provider-library", "provider-option", "Messages"},
       .leaves_out = {"external-data"},
       .own_meanings = {{"output", "Where the statistics go. Default: <stem>_calibration.json, beside the model."},
                        {"eval-data",
                         "The samples that the main job will check on. With it, none of --data is held out."},
                        {"shard", "Take every Nth of the samples, starting with the Ith."},
                        {"load-calibration", "Merge these files, in place of measuring."}},
       .run = calibrate_command},
      {.name = "batch",
       .purpose = "quantize a zoo of models",
       .opening = batch_opening,
       .failure = "The batch failed",
       .takes = {"Model", "Format", "Accuracy", "Samples", "Calibration", "Language models", "Export folders",
                 "Checking the result", "Runtime", "Messages", "models", "jobs", "timeout", "shard", "folders", "force",
                 "dry-run", "junit"},
       .leaves_out = {"model"},
       .own_meanings = {{"output", "The folder for the results, laid out like the inputs. Default: beside each model."},
                        {"report", "Write the results as JSON, with each model's own report."}},
       .operand = "models",
       .run = batch_command},
      {.name = "completion",
       .purpose = "print a shell's completion script",
       .opening = completion_opening,
       .failure = "Completion failed",
       .takes = {"shell"},
       .operand = "shell",
       .run = completion_command},
  };
  return all;
}

}  // namespace onnxquant
