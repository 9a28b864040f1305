#include "pipeline/option_fields.h"
#include "pipeline/option_table.h"

namespace onnxquant {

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
  };
  // clang-format on
  return options;
}

}  // namespace onnxquant
