#include "pipeline/option_fields.h"
#include "pipeline/option_table.h"
#include "pipeline/shard.h"

namespace onnxquant {
namespace {

Option::Field shard_field() {
  Option::Field tied = field(&Job::shard);
  tied.check = [](const Job& job) { parse_shard(job.shard); };
  return tied;
}

}  // namespace

const std::vector<Option>& command_options() {
  using enum Option::Form;
  using enum Option::PathUse;
  // clang-format off
  static const std::vector<Option> options{
    {"format", single, field(&Job::format), "NAME", "summary (default), nodes, raw (protobuf text) or json."},
    {"external", toggle, field(&Job::external), "", "Look into the files with external data. Default: yes."},
    {"inputs", list, field(&Job::inputs), "TENSOR,...", "Where the subgraph starts. Default: the model's inputs."},
    {"outputs", list, field(&Job::outputs), "TENSOR,...", "Where it ends. Default: the model's outputs."},
    {"quantized", single, field(&Job::quantized), "FILE", "The quantized model, from this or another tool.", 0, read},
    {"labels", single, field(&Job::labels), "FILE|COLUMN",
     "Class numbers: a table of file and label, a list or .npy in the data's order, or a column or array of --data."},
    {"html", single, field(&Job::html), "FILE", "Write the findings as one page with charts.", 0, written},
    {"repeat", single, bounded(&Job::repeat, 1, 100'000), "N", "Runs after the warm-up. Default: 20."},
    {"profile", single, field(&Job::profile), "FILE", "A profile that ONNX Runtime wrote. The flag may be left out.", 0, read},
    {"kind", single, field(&Job::kind), "NAME", "profile_op (default) groups by operator type, and profile_node by node."},
    {"with-shape", on, field(&Job::with_shape), "", "Keep calls with different input shapes apart."},
    {"csv", single, field(&Job::csv), "FILE", "Write all rows of the table.", 0, written},
    {"png", single, field(&Job::png), "FILE", "Write a chart.", 0, written},
    {"title", single, field(&Job::title), "TEXT", "Of the chart. Default: the profile's name."},
    {"max-drop", single, bounded(&Job::max_drop, 0, 100), "POINTS", "The most top-1 that may be lost on --labels, in place of --min-sqnr."},
    {"time-limit", single, bounded(&Job::time_limit, 0, 1e9), "SECONDS", "End with the best so far. Default: search until nothing gains."},
    {"state", single, field(&Job::state), "FILE", "Keep each measurement here, and resume from it.", 0, updated},
    {"pattern-cache", single, field(&Job::pattern_cache), "FILE", "Carry the times of patterns to other models on this hardware.", 0, updated},
    {"baseline", single, field(&Job::baseline), "FILE", "Start from the placement in this quantized model.", 0, read},
    {"latency-command", single, field(&Job::latency_command), "COMMAND",
     "Let another program do the timing, as in 'trtexec --onnx={}'. It prints trtexec's report, or milliseconds."},
    {"latency-timeout", single, bounded(&Job::latency_timeout, 1e-3, 1e9), "SECONDS", "For each run of that program. Default: 600."},
    {"models", repeated, field(&Job::models), "PATH...", "Folders, models or a JSON manifest. The flag may be left out.", 'm'},
    {"jobs", single, bounded(&Job::jobs, 1, 4096), "N", "Models at a time, as far as cores and memory allow. Default: one for each core.", 'j'},
    {"timeout", single, bounded(&Job::timeout, 1e-3, 1e9), "SECONDS", "A model that takes longer fails. Default: no limit."},
    {"shard", single, shard_field(), "I/N", "Take every Nth model, starting with the Ith, in the order of their names."},
    {"force", on, field(&Job::force), "", "Also redo the models that are up to date."},
    {"dry-run", on, field(&Job::dry_run), "", "Only list the models, and which of them would be quantized."},
    {"junit", single, field(&Job::junit), "FILE", "Write the results as JUnit XML.", 0, written},
    {"shell", single, field(&Job::shell), "NAME", "bash, zsh or fish. The flag may be left out."},
  };
  // clang-format on
  return options;
}

}  // namespace onnxquant
