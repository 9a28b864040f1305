#include "quant/lowering/matmuls.h"

#include "model/ops/matrices.h"
#include "model/tensor/convert.h"
#include "quant/lowering/builder.h"

namespace onnxquant {
namespace {

std::string add_factor(Editor& editor, const Node& gemm, std::string_view attribute, ElementType type) {
  const std::vector<double> value{gemm.real(attribute, 1)};
  return editor.add_constant(editor.graph_of(gemm), gemm.name + '_' + std::string(attribute),
                             from_doubles(type, {}, value));
}

ElementType float_type(const Editor& editor, const Node& gemm) {
  const Node* weight = editor.producer(gemm.input(1), "DequantizeLinear");
  if (weight) return editor.type(weight->input(1)).element;
  const auto matrix = matrix_of(editor, gemm);
  return matrix ? matrix->type : ElementType::float32;
}

}  // namespace

void follow_with(Editor& editor, const Node& node, Node follower, std::string_view suffix) {
  follower.outputs = {node.output(0)};
  follower.set_input(0, editor.fresh_name(node.output(0) + std::string(suffix)));
  editor.rename_result(follower.output(0), follower.input(0));
  editor.insert_after(node, std::move(follower));
}

std::optional<QuantizedMatMul> match_matmul(const GraphIndex& index, const Node& node) {
  const Node* weight =
      node.is("MatMul") || node.is("Gemm") ? index.producer(node.input(1), "DequantizeLinear") : nullptr;
  const Tensor* stored = weight ? index.constant(weight->input(0)) : nullptr;
  if (!stored || stored->rank() != 2 || !index.constant(weight->input(1)) || !index.constant(weight->input(2)))
    return std::nullopt;
  return QuantizedMatMul{.node = &node, .weight = weight, .type = stored->type()};
}

const Node* input_quantizer(const GraphIndex& index, const Node& node) {
  const Node* dequantizer = index.producer(node.input(0), "DequantizeLinear");
  return dequantizer ? index.producer(dequantizer->input(0), "QuantizeLinear") : nullptr;
}

std::string transposed_matrix(Editor& editor, const Node& anchor, const std::string& name) {
  if (const Tensor* constant = editor.constant(name)) {
    return constant->rank() == 2
               ? editor.add_constant(editor.graph_of(anchor), name + "_transposed", transposed(*constant))
               : name;
  }
  const std::vector<std::int64_t> swap{1, 0};
  if (const Node* earlier = editor.producer(name, "Transpose"); earlier && earlier->integers("perm", swap) == swap)
    return earlier->input(0);
  return editor.compute_before(anchor, transpose_of(name, swap), name + "_transposed");
}

void split_off_bias(Editor& editor, const Node& gemm) {
  std::string bias = gemm.input(2);
  if (bias.empty()) return;
  if (gemm.real("beta", 1) != 1) {
    const std::string beta = add_factor(editor, gemm, "beta", float_type(editor, gemm));
    bias = editor.compute_before(gemm, {.op_type = "Mul", .inputs = {bias, beta}}, bias + "_scaled");
  }
  follow_with(editor, gemm, {.op_type = "Add", .inputs = {"", bias}}, "_product");
  editor.set_input(gemm, 2, "");
}

void reduce_to_matmul(Editor& editor, const Node& node) {
  split_off_bias(editor, node);
  if (node.real("alpha", 1) != 1) {
    follow_with(editor, node,
                {.op_type = "Mul", .inputs = {"", add_factor(editor, node, "alpha", float_type(editor, node))}},
                "_unscaled");
  }
  if (node.integer("transA", 0) == 0) return;
  Node plain = node;
  plain.inputs[0] = transposed_matrix(editor, node, node.input(0));
  plain.erase("transA");
  editor.replace(node, std::move(plain));
}

QuantizedMatMul as_matmul(Editor& editor, const QuantizedMatMul& matmul) {
  const Node& node = *matmul.node;
  if (node.is("MatMul")) return matmul;
  reduce_to_matmul(editor, node);
  Node plain{.op_type = "MatMul",
             .inputs = {node.input(0), node.input(1)},
             .outputs = node.outputs,
             .name = node.name,
             .rest = node.rest};
  if (node.integer("transB", 0) != 0) {
    Node weight = *matmul.weight;
    for (std::string& input : weight.inputs) input = transposed_matrix(editor, node, input);
    if (editor.constant(weight.input(1))->rank() > 0) weight.set("axis", (weight.integer("axis", 1) + 3) % 2);
    plain.inputs[1] = editor.compute_before(node, std::move(weight), node.input(1) + "_transposed");
  }
  editor.replace(node, std::move(plain));
  return match_matmul(editor, node).value();
}

std::string as_rows(Editor& editor, const Node& matmul, const std::string& source, std::int64_t columns) {
  if (editor.rank(source) == 2U) return source;
  const std::string& stem = matmul.output(0);
  const auto numbers = [&](std::string_view role, std::int64_t value) {
    return editor.add_constant(editor.graph_of(matmul), stem + std::string(role), Tensor::vector(std::vector{value}));
  };
  Node shape{.op_type = "Shape", .inputs = {source}};
  shape.set("end", std::int64_t{-1});
  Node join{
      .op_type = "Concat",
      .inputs = {editor.compute_before(matmul, std::move(shape), stem + "_leading"), numbers("_columns", columns)}};
  join.set("axis", std::int64_t{0});
  Node reshape{.op_type = "Reshape", .inputs = {"", editor.compute_before(matmul, std::move(join), stem + "_shape")}};
  reshape.set("allowzero", std::int64_t{1});
  follow_with(editor, matmul, std::move(reshape), "_rows");

  Node flatten{.op_type = "Flatten", .inputs = {source}};
  flatten.set("axis", std::int64_t{-1});
  return editor.compute_before(matmul, std::move(flatten), source + "_rows");
}

}  // namespace onnxquant
