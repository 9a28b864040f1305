// Before: x -> node, where OpenCV 5 would fuse the two wrongly
// After:  x -> Mul(1, x) -> node
// OpenCV follows first inputs, and so stops at the constant. ONNX Runtime and OpenVINO remove the Mul before they fuse.
// It also gives the axis 0 to the DequantizeLinear of a scalar, whose default axis OpenCV 4 refuses.

#include "model/ops/operators.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

void insert_unit_factor(Editor& editor, const Node& reader) {
  const std::string x = reader.input(0);  // NOLINT(performance-unnecessary-copy-initialization): it is replaced.
  const Graph& graph = editor.graph_of(reader);
  // ONNX Runtime removes the Mul only if it knows the rank.
  const Node* conv = editor.producer(x, "Conv");
  const Node* filters = conv ? editor.producer(conv->input(1), "DequantizeLinear") : nullptr;
  if (const auto rank = filters ? editor.rank(filters->input(0)) : std::nullopt; rank && !editor.rank(x))
    editor.declare_type(editor.graph_of(*conv), x, {ElementType::float32, std::vector<Dim>(*rank)});
  const std::string one = editor.add_constant(graph, x + "_one", Tensor::scalar(1.0F));
  editor.set_input(reader, 0, editor.compute_before(reader, {.op_type = "Mul", .inputs = {one, x}}, x + "_apart"));
}

// Once OpenCV has fused anything, it drops the nodes whose results only subgraphs read.
bool has_results_for_subgraphs_alone(const GraphIndex& index, std::span<const Node* const> nodes) {
  return std::ranges::any_of(nodes, [&](const Node* node) {
    return std::ranges::any_of(node->outputs, [&](const std::string& name) {
      const auto is_inside = [&](const Use& use) { return &index.graph_of(*use.node) != &index.graph_of(*node); };
      return !index.uses(name).empty() && !index.is_output(name) && std::ranges::all_of(index.uses(name), is_inside);
    });
  });
}

// OpenCV's table for a Sigmoid of uint8 is wrong once it is part of a convolution.
bool ends_lone_sigmoid(const GraphIndex& index, const Node& quantizer) {
  const Node* sigmoid = index.producer(quantizer.input(0), "Sigmoid");
  return sigmoid && index.producer(sigmoid->input(0), "DequantizeLinear") && index.sole_consumer(sigmoid->input(0));
}

// OpenCV takes a MaxPool for an integer one if a QuantizeLinear is anywhere before it, and none right after it.
void protect_max_pools(Editor& editor) {
  HashSet<std::string> after_quantizer;
  for (const Node* node : all_nodes(editor.model().graph)) {
    if (!node->is("QuantizeLinear") && !after_quantizer.contains(node->input(0))) continue;
    const Node* reader = editor.sole_consumer(node->output(0));
    const bool is_float_pool = node->is("MaxPool") && !(reader && reader->is("QuantizeLinear"));
    const ElementType type = editor.type(node->input(0)).element;
    if (is_float_pool && (type == ElementType::float32 || type == ElementType::undefined)) {
      insert_unit_factor(editor, *node);
    } else {
      after_quantizer.insert(node->outputs.begin(), node->outputs.end());
    }
  }
}

}  // namespace

void protect_from_opencv(Model& model) {
  Editor editor(model);
  const std::vector<const Node*> nodes = all_nodes(editor.model().graph);
  // OpenCV has no float16 Q/DQ to fuse.
  const auto quantizes_floats = [&](const Node* node) {
    return node->is("QuantizeLinear") && editor.float_constant(node->input(1));
  };
  if (std::ranges::none_of(nodes, quantizes_floats)) return;
  const bool must_not_fuse = has_results_for_subgraphs_alone(editor, nodes);
  for (const Node* node : nodes) {
    if (quantizes_floats(node) && editor.producer(node->input(0)) &&
        (must_not_fuse || ends_lone_sigmoid(editor, *node)))
      insert_unit_factor(editor, *node);
    const Tensor* constant = node->is("DequantizeLinear") ? editor.constant(node->input(0)) : nullptr;
    if (constant && constant->rank() < 2 && !node->find<std::int64_t>("axis")) {
      Node along_first = *node;
      along_first.set("axis", std::int64_t{0});
      editor.replace(*node, std::move(along_first));
    }
  }
  protect_max_pools(editor);
}

}  // namespace onnxquant
