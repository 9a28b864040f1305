// Before: operators that ONNX has retired, such as ImageScaler; ONNX Runtime's FusedConv, FusedGemm and FusedMatMul
// After:  the standard operators that they consist of
// The retired ones are in no opset that Q/DQ nodes are in, and the fused ones have no integer kernel.

#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// Builds a chain of nodes that takes the place of one. Each step reads the result of the step before.
class NodeChain {
 public:
  NodeChain(Editor& editor, const Node& node) : editor_(&editor), node_(&node), result_(node.input(0)) {}

  // `step` lists its inputs from the second on.
  void add(Node step) {
    step.inputs.insert(step.inputs.begin(), result_);
    step.former_op_type = node_->op_type;
    result_ = editor_->fresh_name(node_->output(0) + '_' + step.op_type);
    step.outputs = {result_};
    last_ = &editor_->insert_after(last_ ? *last_ : *node_, std::move(step));
    if (!first_) first_ = last_;
  }
  void add(const char* op_type, const std::vector<Tensor>& constants = {}) {
    Node step{.op_type = op_type};
    for (const Tensor& value : constants) step.inputs.push_back(constant(value));
    add(std::move(step));
  }
  void multiply(float factor) { add("Mul", {Tensor::scalar(factor)}); }

  std::string constant(const Tensor& value) {
    return editor_->add_constant(editor_->graph_of(*node_), node_->output(0) + "_operand", value);
  }

  void finish() {
    const std::string output = node_->output(0);  // NOLINT(performance-unnecessary-copy-initialization): it is removed.
    editor_->remove(*node_);
    editor_->rename_result(result_, output);
    // Filters and plans know the layer by the name of the node that it was part of.
    Node first = *first_;
    first.name = node_->name;
    editor_->replace(*first_, std::move(first));
  }

 private:
  Editor* editor_;
  const Node* node_;
  const Node* first_ = nullptr;
  const Node* last_ = nullptr;
  std::string result_;
};

// Adds an activation. `parameters` are its alpha and beta (or gamma), or the limits of a Clip.
void add_activation(NodeChain& chain, const std::string& op_type, std::span<const float> parameters) {
  const bool is_scaled = op_type == "ScaledTanh" || op_type == "ParametricSoftplus";
  if (is_scaled && parameters.size() == 2) {
    chain.multiply(parameters[1]);
    chain.add(op_type == "ScaledTanh" ? "Tanh" : "Softplus");
    chain.multiply(parameters[0]);
  } else if (op_type == "Clip" && parameters.size() == 2) {
    chain.add("Clip", {Tensor::scalar(parameters[0]), Tensor::scalar(parameters[1])});
  } else if (!op_type.empty()) {
    Node step{.op_type = op_type};
    if (!parameters.empty()) step.set("alpha", parameters[0]);
    if (parameters.size() > 1) step.set(op_type == "Selu" ? "gamma" : "beta", parameters[1]);
    chain.add(std::move(step));
  }
}

std::vector<float> reals_named(const Node& node, std::initializer_list<const char*> names) {
  std::vector<float> values;
  for (const char* name : names) {
    if (const auto* value = node.find<float>(name)) values.push_back(*value);
  }
  return values;
}

void spell_out_fused_layer(NodeChain& chain, const Node& node) {
  Node layer{.op_type = node.op_type == "FusedConv" ? "Conv" : "Gemm", .inputs = {node.input(1)}, .rest = node.rest};
  if (!node.input(2).empty()) layer.inputs.push_back(node.input(2));
  std::ranges::copy_if(node.attributes, std::back_inserter(layer.attributes),
                       [](const Attribute& attribute) { return !attribute.name.starts_with("activation"); });
  chain.add(std::move(layer));
  if (!node.input(3).empty()) chain.add({.op_type = "Add", .inputs = {node.input(3)}});
  const auto* listed = node.find<std::vector<float>>("activation_params");
  add_activation(chain, node.text("activation", ""),
                 listed ? *listed : reals_named(node, {"activation_alpha", "activation_beta", "activation_gamma"}));
}

// Returns the weight of a FusedMatMul with its factor and its transposition applied, if that is all that it fuses.
std::optional<Tensor> plain_matmul_weight(const GraphIndex& index, const Node& node) {
  const Tensor* weight = index.float_constant(node.input(1));
  const auto is_set = [&](const char* name) { return node.integer(name, 0) != 0; };
  if (!weight || weight->rank() != 2 || is_set("transA") || is_set("transBatchA") || is_set("transBatchB"))
    return std::nullopt;
  const Tensor upright = is_set("transB") ? transposed(*weight) : *weight;
  std::vector<float> values = to_floats(upright);
  for (const float alpha = node.real("alpha", 1); float& value : values) value *= alpha;
  return Tensor::of(upright.shape(), std::move(values));
}

bool spell_out_fused(NodeChain& chain, const GraphIndex& index, const Node& node) {
  if (node.op_type == "FusedConv" || node.op_type == "FusedGemm") {
    spell_out_fused_layer(chain, node);
    return true;
  }
  const auto weight = node.op_type == "FusedMatMul" ? plain_matmul_weight(index, node) : std::nullopt;
  if (weight) chain.add("MatMul", {*weight});
  return weight.has_value();
}

// The border is (left, top, right, bottom). A `scale`, which is (height, width), takes the place of the last two.
void spell_out_crop(NodeChain& chain, const Shape& border, const Shape& size) {
  const auto end_of = [&](std::size_t axis, std::int64_t start, std::int64_t margin) {
    if (size.size() == 2) return start + size[axis];
    return margin > 0 ? -margin : std::numeric_limits<std::int64_t>::max();
  };
  chain.add("Slice", {Tensor::vector(Shape{border[1], border[0]}),
                      Tensor::vector(Shape{end_of(0, border[1], border[3]), end_of(1, border[0], border[2])}),
                      Tensor::vector(Shape{2, 3})});
}

bool spell_out_retired(NodeChain& chain, const Node& node) {
  if (node.is("ImageScaler") || node.is("Scale")) {
    chain.multiply(node.real("scale", 1));
    const auto* bias = node.find<std::vector<float>>("bias");
    if (bias && !bias->empty()) chain.add("Add", {Tensor::of({std::ssize(*bias), 1, 1}, *bias)});
  } else if (node.is("Affine")) {
    chain.multiply(node.real("alpha", 1));
    chain.add("Add", {Tensor::scalar(node.real("beta", 0))});
  } else if (node.is("Crop") && node.integers("border").size() == 4) {
    spell_out_crop(chain, node.integers("border"), node.integers("scale"));
  } else if (node.is("ScaledTanh") || node.is("ParametricSoftplus")) {
    add_activation(chain, node.op_type, std::array{node.real("alpha", 1), node.real("beta", 1)});
  } else if (node.is("DynamicSlice") && !node.inputs.empty()) {
    chain.add({.op_type = "Slice", .inputs = {node.inputs.begin() + 1, node.inputs.end()}});
  } else {
    return false;
  }
  return true;
}

}  // namespace

void spell_out_operators(Model& model) {
  // A graph of fused nodes alone need not import the standard operators.
  if (model.opset() == 0) return;
  Editor editor(model);
  for (const Node* node : all_nodes(model.graph)) {
    NodeChain chain(editor, *node);
    if (node->domain == runtime_domain ? spell_out_fused(chain, editor, *node) : spell_out_retired(chain, *node))
      chain.finish();
  }
}

}  // namespace onnxquant
