#include "model/shapes/symbolic_shapes.h"

#include <fmt/format.h>

#include "model/shapes/rules.h"
#include "model/shapes/schema_inference.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

bool is_unknown(const SymbolicTensor& tensor) {
  return tensor.element == ElementType::undefined && tensor.other_type.empty();
}

void run_rule(void (*rule)(const RuleContext&), const RuleContext& context) {
  try {
    rule(context);
  } catch (const std::range_error&) {   // NOLINT(bugprone-empty-catch): something is unknown; ONNX's answer stands.
  } catch (const std::out_of_range&) {  // NOLINT(bugprone-empty-catch): the node is malformed; the runtime will say so.
  }
}

void derive_constant(SymbolicTensor& tensor) {
  const auto numbers = constants_of(tensor.values);
  const auto shape = constants_of(tensor.shape);
  if (numbers && shape && !is_floating(tensor.element))
    tensor.constant = from_integers(tensor.element, *shape, *numbers);
}

class Inference {
 public:
  Inference(const Model& model, InputSizes input_sizes) : model_(&model), input_sizes_(input_sizes) {}

  SymbolicShapes run() && {
    std::vector<SymbolicTensor> inputs;
    for (ValueInfo input : model_->graph.inputs) {
      for (std::size_t axis = 0; input.type.shape && axis < input.type.shape->size(); ++axis) {
        Dim& dim = (*input.type.shape)[axis];
        if (!dim.is_fixed() && (input_sizes_ == InputSizes::independent || is_placeholder(dim.name))) {
          dim.name = fmt::format("{}[{}]", input.name, axis);
        }
      }
      inputs.push_back(declared(input, sizes_));
    }
    infer_graph(model_->graph, inputs);
    return std::move(tensors_);
  }

 private:
  std::vector<SymbolicTensor> infer_graph(const Graph& graph, std::span<const SymbolicTensor> inputs) {
    visited_.insert(&graph);
    for (const ValueInfo& info : graph.value_infos) declarations_[info.name] = &info;
    for (const ValueInfo& info : graph.outputs) declarations_[info.name] = &info;
    for (std::size_t index = 0; index < graph.inputs.size(); ++index) {
      const ValueInfo& input = graph.inputs[index];
      // A loop's state may change its shape, whatever the body declares.
      const bool given = index < inputs.size() && !is_unknown(inputs[index]);
      tensors_[input.name] = given ? inputs[index] : SymbolicTensor{.element = input.type.element};
    }
    for (const Initializer& stored : graph.initializers) tensors_[stored.name] = SymbolicTensor::of(stored.tensor);
    for (const Node& node : graph.nodes) infer_node(node);

    std::vector<SymbolicTensor> outputs;
    outputs.reserve(graph.outputs.size());
    for (const ValueInfo& output : graph.outputs) outputs.push_back(tensors_[output.name]);
    return outputs;
  }

  void infer_node(const Node& node) {
    std::vector<const SymbolicTensor*> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? nullptr : &tensors_[name]);

    const BodyInference infer_body = [this](const Graph& body, auto given) { return infer_graph(body, given); };
    auto inferred = infer_by_schema(node, model_->opset(node.domain), inputs, sizes_, infer_body);
    if (inferred && node.is_standard() && !inferred->empty()) {
      const RuleContext context(node, inputs, *inferred, sizes_);
      run_rule(apply_shape_rule, context);
      run_rule(apply_value_rule, context);
    }
    // Rewrites do not see these shapes. They would fold more nodes, and so remove tensors that stored plans name.
    if (!inferred && input_sizes_ == InputSizes::named) {
      inferred.emplace(node.outputs.size());
      run_rule(apply_runtime_rule, RuleContext(node, inputs, *inferred, sizes_));
    }
    for (const Attribute& attribute : node.attributes) {
      for (const Graph& body : attribute.body) {
        if (!visited_.contains(&body)) infer_graph(body, {});
      }
    }
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (!node.outputs[index].empty()) record(node.outputs[index], inferred ? (*inferred)[index] : SymbolicTensor{});
    }
  }

  void record(const std::string& name, SymbolicTensor tensor) {
    if (const auto found = declarations_.find(name); found != declarations_.end() && is_unknown(tensor)) {
      tensor = declared(*found->second, sizes_);
      // A declared size is often that of the example which the model was traced with, so only its rank counts.
      if (tensor.shape && input_sizes_ == InputSizes::independent) {
        for (Expr& size : *tensor.shape) size = sizes_.fresh();
      }
    }
    derive_constant(tensor);
    tensors_[name] = std::move(tensor);
  }

  const Model* model_;
  InputSizes input_sizes_;
  Sizes sizes_;
  SymbolicShapes tensors_;
  HashMap<std::string, const ValueInfo*> declarations_;
  HashSet<const Graph*> visited_;
};

ValueType to_value_type(const SymbolicTensor& tensor) {
  ValueType type{.element = tensor.element};
  if (!tensor.shape) return type;
  std::vector<Dim>& dims = type.shape.emplace();
  for (const Expr& size : *tensor.shape) {
    if (const auto number = size.constant()) {
      dims.push_back({.size = *number});
    } else {
      dims.push_back({.name = Sizes::mentions_fresh(size.text()) ? "" : size.text()});
    }
  }
  return type;
}

void annotate_graph(Graph& graph, const SymbolicShapes& shapes) {
  HashMap<std::string, ValueInfo> earlier;
  for (ValueInfo& info : graph.value_infos) earlier[info.name] = info;
  graph.value_infos.clear();

  HashSet<std::string> outputs;
  for (ValueInfo& output : graph.outputs) {
    outputs.insert(output.name);
    const auto found = shapes.find(output.name);
    if (!output.type.shape && found != shapes.end()) output.type.shape = to_value_type(found->second).shape;
  }
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      const auto found = shapes.find(name);
      if (found == shapes.end() || outputs.contains(name)) continue;
      ValueInfo& info = earlier[name];
      const ValueType type = to_value_type(found->second);
      if (type.element != ElementType::undefined && (type.shape || !info.type.shape)) info.type = type;
      info.name = name;
      if (info.type.element != ElementType::undefined || !info.rest.empty())
        graph.value_infos.push_back(std::move(info));
    }
  }
}

}  // namespace

SymbolicShapes infer_symbolic_shapes(const Model& model, InputSizes input_sizes) {
  return Inference(model, input_sizes).run();
}

void annotate(Model& model, const SymbolicShapes& shapes) {
  for_each_graph(model.graph, [&](Graph& graph) { annotate_graph(graph, shapes); });
}

}  // namespace onnxquant
