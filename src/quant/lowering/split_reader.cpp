// Before: MatMul(x, W), or Gather(W, ids)
// After:  Concat(MatMul(x, front of W), MatMul(x, rest of W)),
//         or Where(ids < front, Gather(front of W, ids), Gather(rest of W, ids - front))

#include "quant/lowering/split_reader.h"

#include "model/ops/operators.h"

namespace onnxquant {

std::array<const Node*, 2> split_reader(Editor& editor, const Node& reader, std::size_t front, std::size_t rest) {
  const std::string& stem = reader.output(0);
  const auto apply = [&](std::string op_type, std::vector<std::string> inputs) {
    return editor.compute_before(reader, {.op_type = std::move(op_type), .inputs = std::move(inputs)}, stem + "_ids");
  };
  const auto number = [&](auto value) {
    return editor.add_constant(editor.graph_of(reader), stem + "_number",
                               Tensor::scalar(static_cast<std::int64_t>(value)));
  };
  std::array<std::vector<std::string>, 2> inputs{reader.inputs, reader.inputs};
  Node joint{.op_type = "Concat", .outputs = reader.outputs, .name = reader.name, .rest = reader.rest};
  if (has(reader, Trait::looks_up)) {
    const std::string zero = number(0);
    const std::string edge = number(front);
    std::string ids = editor.compute_before(reader, cast_node(reader.input(1), "", ElementType::int64), stem + "_ids");
    // A negative id counts from the end.
    const std::string is_negative = apply("Less", {ids, zero});
    ids = apply("Where", {is_negative, apply("Add", {ids, number(front + rest)}), ids});
    const std::string is_in_front = apply("Less", {ids, edge});
    inputs[0][1] = apply("Where", {is_in_front, ids, zero});
    inputs[1][1] = apply("Where", {is_in_front, zero, apply("Sub", {ids, edge})});
    const std::string last_axis =
        editor.add_constant(editor.graph_of(reader), stem + "_axis", Tensor::vector(Shape{-1}));
    joint.op_type = "Where";
    joint.inputs = {apply("Unsqueeze", {is_in_front, last_axis})};
  } else {
    joint.set("axis", std::int64_t{-1});
  }
  std::array<const Node*, 2> parts{};
  for (const std::size_t at : {0U, 1U}) {
    const std::string& output = joint.inputs.emplace_back(editor.fresh_name(stem + (at == 0 ? "_front" : "_rest")));
    parts.at(at) =
        &editor.insert_before(reader, {.op_type = reader.op_type, .inputs = inputs.at(at), .outputs = {output}});
  }
  editor.replace(reader, std::move(joint));
  return parts;
}

}  // namespace onnxquant
