#include "model/passes/override_inputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/formatting/text.h"
#include "model/shapes/symbolic_shapes.h"

namespace onnxquant {
namespace {

void set_shape(ValueInfo& input, const Shape& shape) {
  if (input.type.element == ElementType::undefined)
    reject("--input-shape: the input '{}' is not a tensor.", input.name);
  if (input.type.shape && input.type.shape->size() != shape.size()) {
    reject("--input-shape: {} has {} dimensions, but the input '{}' is {}.", to_string(shape), shape.size(), input.name,
           to_string(*input.type.shape));
  }
  std::vector<Dim>& dims = input.type.shape.emplace();
  for (const std::int64_t size : shape) dims.push_back({.size = size});
}

void apply_shapes(std::vector<ValueInfo>& inputs, std::span<const std::string> texts) {
  const std::vector<std::string> names = names_of(inputs);
  std::vector<Shape> unnamed;
  for (const std::string& text : texts) {
    const auto [name, shape] = parse_shape_override(text);
    if (name.empty()) {
      unnamed.push_back(shape);
      continue;
    }
    const auto input = std::ranges::find(inputs, name, &ValueInfo::name);
    if (input == inputs.end())
      reject("--input-shape: the model has no input '{}'; it has {}.", name, quoted_list(names));
    set_shape(*input, shape);
  }
  if (unnamed.empty()) return;
  if (unnamed.size() != texts.size()) reject("--input-shape: give a name with every shape, or with none.");
  if (unnamed.size() != 1 && unnamed.size() != inputs.size()) {
    reject("--input-shape: {} for {} ({}). Give one for each, one for all, or NAME=SHAPE, as in 1x3x224x224.",
           counted(unnamed.size(), "shape"), counted(inputs.size(), "input"), quoted_list(names));
  }
  for (std::size_t at = 0; at < inputs.size(); ++at) set_shape(inputs[at], unnamed[unnamed.size() == 1 ? 0 : at]);
}

// If an override fixes a named dimension of one input, that dimension gets the same size in the other inputs.
void spread_named_sizes(const std::vector<ValueInfo>& before, std::vector<ValueInfo>& after) {
  std::map<std::string, std::int64_t> sizes;
  for (const auto& [name, size] : fixed_dims(before, after)) sizes.emplace(name, size);
  for (ValueInfo& input : after) {
    if (!input.type.shape) continue;
    for (Dim& dim : *input.type.shape) {
      if (const auto found = sizes.find(dim.name); found != sizes.end()) dim = {.size = found->second};
    }
  }
}

void infer_outputs_anew(Model& model) {
  const std::vector<ValueInfo> outputs = model.graph.outputs;
  for_each_graph(model.graph, [&](Graph& graph) {
    for (ValueInfo& info : graph.value_infos) info.type.shape.reset();
    for (ValueInfo& info : graph.outputs) info.type.shape.reset();
    if (&graph == &model.graph) return;
    for (ValueInfo& info : graph.inputs) {
      if (info.type.shape) info.type.shape->assign(info.type.shape->size(), Dim{});
    }
  });
  annotate(model, infer_symbolic_shapes(model, InputSizes::named));
  for (std::size_t at = 0; at < outputs.size(); ++at) {
    auto& shape = model.graph.outputs[at].type.shape;
    if (const auto& before = outputs[at].type.shape; before && !shape) shape.emplace(before->size());
  }
}

}  // namespace

ShapeOverride parse_shape_override(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  ShapeOverride result{.input = equals == std::string::npos ? "" : text.substr(0, equals)};
  for (const std::string& part : split(lower_case(text.substr(equals + 1)), 'x')) {
    const auto size = parse_number<std::int32_t>(part);
    if (!size || *size < 0) {
      reject("'{}'. Write sizes between x's, as in 1x3x224x224 or image=1x3x224x224.", text);
    }
    result.shape.push_back(*size);
  }
  return result;
}

void override_inputs(Model& model, const InputShapes& given) {
  const auto& [shapes, batch_size] = given;
  if (shapes.empty() && !batch_size) return;
  const std::vector<ValueInfo> before = model.graph.inputs;
  apply_shapes(model.graph.inputs, shapes);
  for (ValueInfo& input : model.graph.inputs) {
    if (batch_size && input.type.shape && !input.type.shape->empty()) {
      input.type.shape->front() = {.size = static_cast<std::int64_t>(*batch_size)};
    }
  }
  spread_named_sizes(before, model.graph.inputs);
  infer_outputs_anew(model);
}

}  // namespace onnxquant
