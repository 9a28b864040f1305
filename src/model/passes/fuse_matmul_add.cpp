// Before: Add(MatMul(x, W), b), with x a matrix and b a constant row
// After:  Gemm(x, W, b)

#include "model/passes/match.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

struct BiasedMatMul {
  const Node* matmul;
  const Node* add;
};

std::optional<BiasedMatMul> match_biased_matmul(const Editor& editor, const Node& node) {
  const Tensor* weight = node.is("MatMul") ? editor.float_constant(node.input(1)) : nullptr;
  const Node* add = next_node(editor, &node, "Add");
  if (!weight || weight->rank() != 2 || editor.rank(node.input(0)) != 2 || !add) return std::nullopt;
  const Tensor* bias = editor.float_constant(other_input(*add, node.output(0)));
  const std::int64_t columns = weight->shape()[1];
  if (!bias || (bias->shape() != Shape{columns} && bias->shape() != Shape{1, columns})) return std::nullopt;
  return BiasedMatMul{.matmul = &node, .add = add};
}

void make_gemm(Editor& editor, const BiasedMatMul& match) {
  Node gemm = *match.matmul;
  gemm.former_op_type = std::exchange(gemm.op_type, "Gemm");
  gemm.inputs.push_back(other_input(*match.add, gemm.output(0)));
  gemm.outputs = match.add->outputs;
  editor.remove(*match.add);
  editor.replace(*match.matmul, std::move(gemm));
}

}  // namespace

bool fuse_matmul_add(Editor& editor) { return rewrite_each(editor, match_biased_matmul, make_gemm); }

}  // namespace onnxquant
