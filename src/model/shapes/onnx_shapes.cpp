#include "model/shapes/onnx_shapes.h"

#include <onnx/shape_inference/implementation.h>

#include "base/hash_map.h"
#include "model/graph/check.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

// ONNX would compute with the -1 that some exporters write for "any size".
void clear_negative_sizes(Graph& graph) {
  for (auto* infos : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    for (ValueInfo& info : *infos) {
      if (info.type.element != ElementType::undefined) info.rest.clear();
    }
  }
}

// ONNX invents a name for each size that it does not know. Those names carry no information, and vary between runs.
ValueType without_invented_names(ValueType type) {
  if (!type.shape) return type;
  for (Dim& dim : *type.shape) {
    if (dim.name.starts_with("unk__")) dim.name.clear();
  }
  return type;
}

void complete(ValueType& type, const ValueType& found) {
  if (!type.shape) type.shape = found.shape;
  if (!type.shape || !found.shape || type.shape->size() != found.shape->size()) return;
  for (std::size_t axis = 0; axis < type.shape->size(); ++axis) {
    if ((*type.shape)[axis] == Dim{}) (*type.shape)[axis] = (*found.shape)[axis];
  }
}

void adopt(Graph& graph, const HashMap<std::string, ValueType>& found) {
  HashSet<std::string> described;
  for (ValueInfo& info : graph.value_infos) {
    described.insert(info.name);
    if (found.contains(info.name)) complete(info.type, found.at(info.name));
  }
  for (ValueInfo& output : graph.outputs) {
    described.insert(output.name);
    if (!output.type.shape && found.contains(output.name)) complete(output.type, found.at(output.name));
  }
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (found.contains(name) && !described.contains(name))
        graph.value_infos.push_back({.name = name, .type = found.at(name)});
    }
  }
}

}  // namespace

void infer_onnx_shapes(Model& model, Log& log) {
  Model copy = model;
  for_each_graph(copy.graph, clear_negative_sizes);
  HiddenWeights weights;
  onnx::ModelProto proto = weights.hide(copy);
  const auto error = catch_onnx_error([&] { onnx::shape_inference::InferShapes(proto); });
  if (error) log.warn("ONNX shape inference stopped early, so some tensors have no shape: {}", *error);

  HashMap<std::string, ValueType> found;
  for_each_graph(weights.restore(proto).graph, [&](const Graph& graph) {
    for (const auto* infos : {&graph.value_infos, &graph.outputs}) {
      for (const ValueInfo& info : *infos) {
        if (info.type.element != ElementType::undefined) found[info.name] = without_invented_names(info.type);
      }
    }
  });
  for_each_graph(model.graph, [&](Graph& graph) { adopt(graph, found); });
}

}  // namespace onnxquant
