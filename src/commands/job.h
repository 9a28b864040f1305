#pragma once

#include "commands/model_set.h"
#include "commands/options/variants.h"
#include "commands/stages.h"
#include "evaluation/metric_command.h"

namespace onnxquant {

/// Whether a run writes several models, each of which is a part of its outcome.
inline bool has_parts(const ModelSet& source, const Options& options) {
  return source.graphs().size() > 1 || !options.variants.empty();
}

/// All graphs of a set, quantized in one form.
struct Form {
  std::vector<StagesResult> results;  ///< They are in the order of the set's graphs.
  EncoderDecoder::Answers answers;
};

/// Takes each graph of a set through the stages, in the format that suits it, and checks the results together.
class Job {
 public:
  /// `given` has the options as the user gave them.
  Job(Arguments given, ModelSet& source, Log& log);

  Form quantize(const Variant& variant);

  /// Sums up a form whose sizes are known, and holds it against the gates that are for a whole set.
  [[nodiscard]] Outcome conclude(const Variant& variant, const Form& form) const;

  /// Returns the content of the --save-plan file.
  [[nodiscard]] std::string plan_text(const Form& form) const;

 private:
  /// A graph with all that its stages need.
  struct Ready {
    Model model;
    Arguments settled;
    StageOptions stages;
    std::unique_ptr<Workload> workload;
  };

  Ready make_ready(const SetGraph& graph, Arguments arguments, Log& log);
  void share_size();
  Form quantize_graphs(const Variant& variant);
  // These are in mend_form.cpp.
  [[nodiscard]] const TaskMetric* missed_metric(const Form& form) const;
  Form tune_until_answers_hold(Form form);
  Form mend_by_command(Form form);
  std::optional<std::size_t> find_culprit(const Form& form, std::vector<std::size_t> suspects, double& drop_without);
  [[nodiscard]] bool may_rescue_answers(const Form& form) const;
  Form with_better_encoder(Form first);

  StagesResult quantize_graph(const SetGraph& graph, const Variant& variant, Options options, Log& whole);
  StagesResult run_graph(const SetGraph& graph, Arguments arguments, Log& log);
  Model float16_form(const SetGraph& graph);
  void check_answers(Form& form);
  /// Runs --metric-command on a form, in which the graph `in_float` may stay as it was.
  TaskMetric run_command_on(const Form& form, std::optional<std::size_t> in_float = {});

  Arguments given_;
  ModelSet* source_;
  Log* log_;
  std::optional<MetricCommand> command_;
  std::optional<std::pair<Variant, Form>> last_;  // q8 and int8 are the same form under two names.
  std::map<std::filesystem::path, Model> float16_forms_;
  std::map<std::filesystem::path, SizeLimit> size_limits_;
  std::map<std::string, BlockFormat> tuned_formats_;
  std::map<std::string, std::string> statistics_;  // The text of --save-calibration for each graph so far.
  Deadline deadline_{given_.options.time_limit};
};

}  // namespace onnxquant
