// Before: d = x - ReduceMean(x);  y = d / Sqrt(ReduceMean(d ^ 2) + epsilon) * gamma + beta, over the last axis
// After:  y = LayerNormalization(x, gamma, beta), where the opset has it

#include "model/passes/match.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

std::optional<Fusion> match_layer_norm(const Editor& editor, const Node& mean) {
  const std::string& x = mean.input(0);
  const auto& shape = editor.type(x).shape;
  if (!shape || shape->empty() || !averages_last_axis(editor, &mean, shape->size())) return std::nullopt;
  const Node* centre = next_node(editor, &mean, "Sub");
  if (!centre || centre->input(0) != x || editor.is_output(centre->output(0))) return std::nullopt;

  const std::string& centred = centre->output(0);
  const Node* square = nullptr;
  for (const Use& use : editor.uses(centred)) {
    if (use.node->input(0) == centred && is_square(editor, *use.node)) square = use.node;
  }
  const Node* variance = next_node(editor, square, "ReduceMean");
  const Node* padded = next_node(editor, variance, "Add");
  const Node* root = next_node(editor, padded, "Sqrt");
  const Node* divide = next_node(editor, root, "Div");
  const Node* scale = next_node(editor, divide, "Mul");
  if (!scale || divide->input(0) != centred || !averages_last_axis(editor, variance, shape->size()) ||
      editor.uses(centred).size() != (square->is("Pow") ? 2U : 3U)) {
    return std::nullopt;
  }
  const auto epsilon = scalar_constant(editor, other_input(*padded, variance->output(0)));
  const auto is_row = [&](const std::string& name) {
    const Tensor* tensor = editor.float_constant(name);
    return tensor && tensor->shape() == Shape{shape->back().size};
  };
  const std::string& gamma = other_input(*scale, divide->output(0));
  if (!epsilon || !is_row(gamma)) return std::nullopt;

  Fusion fusion{.nodes = {&mean, centre, square, variance, padded, root, divide, scale},
                .fused = {.op_type = "LayerNormalization", .inputs = {x, gamma}}};
  fusion.fused.set("epsilon", *epsilon);
  if (const Node* shift = next_node(editor, scale, "Add"); shift && is_row(other_input(*shift, scale->output(0)))) {
    fusion.nodes.push_back(shift);
    fusion.fused.inputs.push_back(other_input(*shift, scale->output(0)));
  }
  return fusion;
}

}  // namespace

bool fuse_layer_norm(Editor& editor) {
  return editor.model().opset() >= layer_norm_opset && rewrite_each(editor, match_layer_norm, apply_fusion);
}

}  // namespace onnxquant
