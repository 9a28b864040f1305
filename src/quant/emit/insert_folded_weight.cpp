#include "quant/emit/emit.h"
#include "quant/formats/quantize_tensor.h"

namespace onnxquant {
namespace {

// Adds a weight's scales or zero points in a form that broadcasts over it, and returns their name.
std::string add_operand(Editor& editor, const Node& reader, const std::string& name, const Shape& weight,
                        const Quantizer& quantizer, std::vector<float> values) {
  const Graph& graph = editor.graph_of(reader);
  if (std::ranges::count(values, values.front()) == std::ssize(values))
    return editor.add_constant(graph, name, Tensor::scalar(values.front()));
  const std::size_t axis = *quantizer.axis;
  // OpenCV 4 broadcasts only constants of equal rank.
  Shape shape(weight.size(), 1);
  shape[axis] = weight[axis];
  if (quantizer.block_size > 0) shape = parameter_shape(weight, axis, quantizer.block_size);
  if (quantizer.block_size == 0 || shape[axis] == 1)
    return editor.add_constant(graph, name, Tensor::of(shape, std::move(values)));

  // Each value is repeated over its block, of which the last may be shorter.
  const auto apply = [&](const char* op_type, const std::string& input, const std::vector<Shape>& parameters) {
    Node node{.op_type = op_type, .inputs = {input}};
    for (const Shape& sizes : parameters)
      node.inputs.push_back(editor.add_constant(graph, name + "_sizes", Tensor::vector(sizes)));
    return editor.compute_before(reader, std::move(node), name + "_spread");
  };
  const auto block = static_cast<std::int64_t>(quantizer.block_size);
  Shape padded = shape;
  padded[axis] *= block;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, 1);
  // OpenCV 4 cannot expand a tensor whose last axes keep the size 1.
  while (shape.size() > axis + 2 && shape.back() == 1) shape.pop_back();
  Shape repeats(shape.size(), 1);
  repeats[axis + 1] = block;
  const std::string stored = editor.add_constant(graph, name, Tensor::of(shape, std::move(values)));
  const std::string spread = apply("Reshape", apply("Expand", stored, {repeats}), {padded});
  return padded == weight ? spread : apply("Slice", spread, {{0}, {weight[axis]}, {static_cast<std::int64_t>(axis)}});
}

}  // namespace

std::string insert_folded_weight(Editor& editor, const Node& reader, const std::string& stem, const std::string& stored,
                                 const Quantizer& quantizer) {
  const Shape shape = editor.constant(stored)->shape();
  const auto apply = [&](const char* op_type, const std::string& input, const std::string& role,
                         const std::string& result, std::vector<float> values) {
    const std::string operand = add_operand(editor, reader, stem + role, shape, quantizer, std::move(values));
    return editor.compute_before(reader, {.op_type = op_type, .inputs = {input, operand}}, stem + result);
  };
  std::vector<float> scales;
  std::vector<float> zero_points;
  for (const Encoding& encoding : quantizer.encodings) {
    scales.push_back(encoding.scale);
    zero_points.push_back(static_cast<float>(encoding.zero_point));
  }
  std::string name = editor.compute_before(reader, cast_node(stored, "", ElementType::float32), stem + "_cast");
  if (std::ranges::count(zero_points, 0.0F) < std::ssize(zero_points))
    name = apply("Sub", name, "_offset", "_centred", std::move(zero_points));
  return apply("Mul", name, "_scale", "_restored", std::move(scales));
}

}  // namespace onnxquant
