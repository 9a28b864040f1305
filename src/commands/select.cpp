// Writes the subgraph between named tensors.

#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/settle.h"
#include "model/graph/check.h"
#include "model/graph/subgraphs.h"
#include "model/passes/prepare.h"
#include "model/shapes/element_types.h"
#include "model/shapes/onnx_shapes.h"
#include "report/printing/outline.h"
#include "report/summary.h"
#include "runtime/trial_run.h"

namespace onnxquant {
namespace {

// Returns the model with inferred shapes. The main graph's tensors keep their names.
Model with_shapes(Model model, Log& log) {
  normalize(model);
  try {
    Model raised = model;
    raise_opset(raised, base_opset);
    simplify_attributes(raised);
    annotate(raised, infer_symbolic_shapes(raised, InputSizes::named));
    model = std::move(raised);
  } catch (const Error& error) {
    log.step("Only ONNX's own shape inference is used: {}", error.what());
  }
  infer_onnx_shapes(model, log);
  return model;
}

bool is_described(const ValueInfo& info) {
  return info.type.element == ElementType::undefined ? is_sequence_or_map(info) : info.type.shape.has_value();
}

// Runs the model to find the types and ranks of tensors from operators that only ONNX Runtime knows.
void describe_by_running(Model whole, std::span<ValueInfo* const> infos, Log& log) {
  whole.graph.outputs.clear();
  for (const ValueInfo* info : infos) whole.graph.outputs.push_back({.name = info->name});
  try {
    const TrialRun run = trial_run(whole);
    for (std::size_t at = 0; at < infos.size(); ++at)
      infos[at]->type = {.element = run.outputs[at].type(), .shape = std::vector<Dim>(run.outputs[at].rank())};
  } catch (const Error& error) {
    log.step("The model does not run on a random input: {}", error.what());
  }
  for (const ValueInfo* info : infos) {
    if (info->type.element == ElementType::undefined)
      fail(
          "the type of '{}' is not known: its operator is unknown, and the model does not declare it. Cut at another "
          "tensor.",
          info->name);
    if (!info->type.shape) log.warn("The rank of '{}' is not known, so it has no shape.", info->name);
  }
}

void fill_in_types(Graph& part, const Model& whole, Log& log) {
  const Model inferred = with_shapes(whole, log);
  const GraphIndex index(inferred);
  const ElementTypes types(inferred);
  std::map<std::string, const ValueInfo*> declared;
  for (const ValueInfo& info : inferred.graph.value_infos) declared[info.name] = &info;
  std::set<std::string> declared_io;
  for (const auto* infos : {&whole.graph.inputs, &whole.graph.outputs}) {
    for (const ValueInfo& info : *infos) declared_io.insert(is_described(info) ? info.name : "");
  }

  std::set<std::string> described;
  std::vector<ValueInfo*> unknown;
  for (auto* infos : {&part.inputs, &part.outputs, &part.value_infos}) {
    for (ValueInfo& info : *infos) {
      described.insert(info.name);
      if (declared_io.contains(info.name)) continue;
      if (declared.contains(info.name)) info = *declared.at(info.name);
      if (index.type(info.name).shape) info.type = index.type(info.name);
      if (info.type.element == ElementType::undefined) info.type.element = types[info.name];
      if (infos != &part.value_infos && !is_described(info)) unknown.push_back(&info);
    }
  }
  if (!unknown.empty()) describe_by_running(whole, unknown, log);
  for (const Node& node : part.nodes) {
    for (const std::string& name : node.outputs) {
      if (declared.contains(name) && !described.contains(name)) part.value_infos.push_back(*declared.at(name));
    }
  }
}

void warn_of_unused_inputs(const Graph& part, Log& log) {
  std::set<std::string> read;
  for (const Node& node : part.nodes) std::ranges::move(tensors_read(node), std::inserter(read, read.end()));
  for (const ValueInfo& output : part.outputs) read.insert(output.name);
  std::vector<std::string> unused;
  for (const ValueInfo& input : part.inputs) {
    if (!read.contains(input.name)) unused.push_back(input.name);
  }
  if (!unused.empty())
    log.warn("The outputs do not depend on {}. To be rid of that, name the other inputs in --inputs.",
             quoted_list(unused));
}

}  // namespace

void select_command(Arguments& arguments, Log& log) {
  settle_without_formats(arguments);
  const LoadedModel loaded = open_model(arguments, "_selected.onnx", log).loaded;
  Model part = extract(loaded.model, arguments.select.inputs, arguments.select.outputs);
  fill_in_types(part.graph, loaded.model, log);
  sort_nodes(part);
  warn_of_unused_inputs(part.graph, log);
  if (const auto violation = find_violation(part)) log.warn("The result does not pass ONNX's checker: {}", *violation);

  const std::uint64_t size = write_model(part, arguments, loaded.sidecars);
  print_summary(arguments, io_text("Inputs", part.graph.inputs) + io_text("Outputs", part.graph.outputs) +
                               fmt::format("Nodes: {} of {}\n", all_nodes(part.graph).size(),
                                           all_nodes(loaded.model.graph).size()) +
                               size_line({loaded.size_bytes, size}) + wrote_line(arguments.files.output));
}

}  // namespace onnxquant
