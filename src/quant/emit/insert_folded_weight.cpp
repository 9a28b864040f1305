#include "quant/emit/emit.h"

namespace onnxquant {

std::string insert_folded_weight(Editor& editor, const Node& reader, const std::string& stem, const std::string& stored,
                                 const Quantizer& quantizer) {
  const auto apply = [&](const char* op_type, const std::string& input, const std::string& role,
                         const std::string& result, std::vector<float> values) {
    Shape shape;
    if (std::ranges::count(values, values.front()) == std::ssize(values)) {
      values.resize(1);
    } else {
      shape.assign(editor.constant(stored)->rank() - *quantizer.axis, 1);
      shape.front() = std::ssize(values);
    }
    const std::string constant =
        editor.add_constant(editor.graph_of(reader), stem + role, Tensor::of(std::move(shape), std::move(values)));
    return editor.compute_before(reader, {.op_type = op_type, .inputs = {input, constant}}, stem + result);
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
