#include "commands/options/option_fields.h"
#include "commands/options/shard.h"

namespace onnxquant {
namespace {

Option::Field shard_field() {
  Option::Field tied = field(&OtherOptions::shard);
  tied.check = [](const Arguments& arguments) { parse_shard(arguments.other.shard); };
  return tied;
}

}  // namespace

const std::vector<Option>& command_options() {
  using enum Option::Form;
  using enum Option::PathUse;
  // clang-format off
  static const std::vector<Option> options{
    {"format", single, field(&PrintOptions::format), "NAME", "summary (default), nodes, raw (protobuf text) or json."},
    {"external", toggle, field(&PrintOptions::external), "", "Look into the files with external data. Default: yes."},
    {"inputs", list, field(&SelectOptions::inputs), "TENSOR,...", "Where the subgraph starts. Default: the model's inputs."},
    {"outputs", list, field(&SelectOptions::outputs), "TENSOR,...", "Where it ends. Default: the model's outputs."},
    {"quantized", single, field(&CompareOptions::quantized), "PATH", "The quantized model or folder, from this or another tool.", 0, read, Option::PathKind::file_or_folder},
    {"html", single, field(&CompareOptions::html), "FILE", "Write the findings as one page with charts.", 0, written},
    {"repeat", single, bounded(&OtherOptions::repeat, 1, 100'000), "N", "Runs after the warm-up. Default: 20."},
    {"profile", single, field(&PlotOptions::profile), "FILE", "A profile that ONNX Runtime wrote. The flag may be left out.", 0, read},
    {"kind", single, field(&PlotOptions::kind), "NAME", "profile_op (default) groups by operator type, and profile_node by node."},
    {"with-shape", on, field(&PlotOptions::with_shape), "", "Keep calls with different input shapes apart."},
    {"csv", single, field(&PlotOptions::csv), "FILE", "Write all rows of the table.", 0, written},
    {"png", single, field(&OtherOptions::png), "FILE", "Write a chart.", 0, written},
    {"title", single, field(&PlotOptions::title), "TEXT", "The chart's title. Default: the profile's name."},
    {"state", single, field(&TuningOptions::state), "FILE", "Keep each measurement here, and resume from it.", 0, updated},
    {"pattern-cache", single, field(&TuningOptions::pattern_cache), "FILE", "Carry the times of patterns to other models on this hardware.", 0, updated},
    {"baseline", single, field(&TuningOptions::baseline), "FILE", "Start from the placement in this quantized model.", 0, read},
    {"latency-command", single, field(&TuningOptions::latency_command), "COMMAND",
     "Let another program do the timing, as in 'trtexec --onnx={} --stronglyTyped'. It prints trtexec's report, or milliseconds."},
    {"latency-timeout", single, bounded(&TuningOptions::latency_timeout, 1e-3, 1e9), "SECONDS", "For each run of that program. Default: 600."},
    {"metric-command", single, field(&MetricOptions::command), "COMMAND",
     "Run this on the float models and on the results. Its last line is the task's metric, which --max-drop gates."},
    {"lower-is-better", on, field(&MetricOptions::lower_is_better), "", "That metric is an error rate."},
    {"metric-timeout", single, bounded(&MetricOptions::timeout, 1e-3, 1e9), "SECONDS", "For each run of that command. Default: 600."},
    {"results", single, field(&OtherOptions::results), "FOLDER", "An output folder of the main job. The flag may be left out."},
    {"models", repeated, field(&BatchOptions::models), "PATH...", "Folders, models or a JSON manifest. The flag may be left out.", 'm'},
    {"jobs", single, bounded(&BatchOptions::jobs, 1, 4096), "N", "Models at a time, as far as cores and memory allow. Default: one for each core.", 'j'},
    {"timeout", single, bounded(&BatchOptions::timeout, 1e-3, 1e9), "SECONDS", "A model that takes longer fails. Default: no limit."},
    {"shard", single, shard_field(), "I/N", "Take every Nth model, starting with the Ith, in the order of their names."},
    {"folders", on, field(&BatchOptions::folders), "", "Take each export folder as one model, also if it has only one graph."},
    {"force", on, field(&BatchOptions::force), "", "Also redo the models that are up to date."},
    {"dry-run", on, field(&BatchOptions::dry_run), "", "Only list the models, and which of them would be quantized."},
    {"junit", single, field(&BatchOptions::junit), "FILE", "Write the results as JUnit XML.", 0, written},
    {"shell", single, field(&OtherOptions::shell), "NAME", "bash, zsh or fish. The flag may be left out."},
  };
  // clang-format on
  return options;
}

}  // namespace onnxquant
