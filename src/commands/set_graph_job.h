#pragma once

#include "commands/model_set.h"
#include "commands/stages.h"
#include "search/sets/shared_matrices.h"

namespace onnxquant {

/// Runs the main job's stages on the graphs of a set, each in the form that suits it.
class SetGraphJob {
 public:
  SetGraphJob(ModelSet& set, Log& log) : set_(&set), log_(&log) {}

  /// Quantizes one graph. It settles `arguments`, which hold the user's options. The outcome lacks the result's size.
  StagesResult run(const SetGraph& graph, Arguments& arguments) { return run(graph, arguments, *log_); }
  /// Does the same, with another log than that of the set.
  StagesResult run(const SetGraph& graph, Arguments& arguments, Log& whole);

 private:
  StageOptions stages_for(const SetGraph& graph, const Model& model, Arguments& arguments, Log& log);
  void connect_to_driver(const SetGraph& graph, const Options& options, StageOptions& stages, Log& log);
  Model float16_form(const SetGraph& graph, Arguments arguments);

  ModelSet* set_;
  Log* log_;
  SharedMatrices matrices_;
  std::map<std::filesystem::path, Model> float16_forms_;
};

}  // namespace onnxquant
