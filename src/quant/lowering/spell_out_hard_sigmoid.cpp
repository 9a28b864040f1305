// Before: y = HardSigmoid(x);                  or y = x * HardSigmoid(x), with the slope 1/6
// After:  y = Clip(x * alpha + beta, 0, 1);    or y = x * Clip(x + 3, 0, 6) * (1/6)
// OpenVINO has only a reference kernel for HardSigmoid. It makes either of the other forms part of the Conv before it.

#include "model/passes/match.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

const Node* match_hard_sigmoid(const Editor& editor, const Node& node) {
  return node.is("HardSigmoid") && editor.type(node.output(0)).element == ElementType::float32 ? &node : nullptr;
}

void spell_out_gate(Editor& editor, const Node& gate) {
  const std::string x = gate.input(0);  // NOLINT(performance-unnecessary-copy-initialization): the node is replaced.
  const std::string stem = gate.output(0);  // NOLINT(performance-unnecessary-copy-initialization)
  const auto number = [&](float value) {
    return editor.add_constant(editor.graph_of(gate), stem + "_constant", Tensor::scalar(value));
  };
  const auto apply = [&](const char* op_type, std::vector<std::string> inputs) {
    return editor.compute_before(gate, {.op_type = op_type, .inputs = std::move(inputs)}, stem + "_part");
  };
  const auto overwrite = [&](const Node& node, const char* op_type, std::vector<std::string> inputs) {
    editor.replace(node, {.op_type = op_type, .inputs = std::move(inputs), .outputs = node.outputs, .name = node.name});
  };
  const float alpha = gate.real("alpha", 0.2F);
  const float beta = gate.real("beta", 0.5F);
  const Node* product = next_node(editor, &gate, "Mul");
  if (product && other_input(*product, stem) == x && std::abs((6 * alpha) - 1) < 1e-6F && beta == 0.5F) {
    const std::string clipped = apply("Clip", {apply("Add", {x, number(3)}), number(0), number(6)});
    overwrite(*product, "Mul", {apply("Mul", {x, clipped}), number(alpha)});
  } else {
    overwrite(gate, "Clip", {apply("Add", {apply("Mul", {x, number(alpha)}), number(beta)}), number(0), number(1)});
  }
}

}  // namespace

void spell_out_hard_sigmoid(Editor& editor) { rewrite_each(editor, match_hard_sigmoid, spell_out_gate); }

}  // namespace onnxquant
