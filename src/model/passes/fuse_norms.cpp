// Before: y = x / Sqrt(ReduceMean(x ^ 2) + epsilon) * gamma over the last axis, also with a Reciprocal; or a LayerNorm
// After:  y = RMSNormalization(x, gamma), or a LayerNormalization, in an opset that has it
// A target that quantizes around every operator would round the squares, whose range no 16 bits hold.

#include "model/ops/lineage.h"
#include "model/passes/match.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

constexpr std::int64_t rms_norm_opset = 23;

// Returns the node that divides `x` by the result of `root`, and adds it and any Reciprocal before it to `nodes`.
const Node* match_division(const GraphIndex& index, const Node& root, const std::string& x,
                           std::vector<const Node*>& nodes) {
  const Node* next = index.sole_consumer(root.output(0));
  if (!next) return nullptr;
  nodes.push_back(next);
  if (next->is("Div") && next->input(0) == x) return next;
  const bool inverts = next->is("Reciprocal") || (next->is("Div") && is_about(index, next->input(0), 1));
  const Node* product = inverts ? next_node(index, next, "Mul") : nullptr;
  nodes.push_back(product);
  return product && other_input(*product, next->output(0)) == x ? product : nullptr;
}

std::optional<Fusion> match_rms_norm(const GraphIndex& index, const Node& square) {
  const std::string& x = square.input(0);
  const auto& shape = index.type(x).shape;
  if (!is_square(index, square) || !shape || shape->empty() || !shape->back().is_fixed()) return std::nullopt;
  const Node* mean = next_node(index, &square, "ReduceMean");
  const Node* padded = next_node(index, mean, "Add");
  const Node* root = next_node(index, padded, "Sqrt");
  if (!root || !averages_last_axis(index, mean, shape->size())) return std::nullopt;
  Fusion fusion{.nodes = {&square, mean, padded, root}, .fused = {.op_type = "RMSNormalization", .inputs = {x}}};
  const Node* division = match_division(index, *root, x, fusion.nodes);
  const auto epsilon = scalar_constant(index, other_input(*padded, mean->output(0)));
  if (!division || !epsilon) return std::nullopt;
  fusion.fused.set("epsilon", *epsilon);
  if (const Node* scale = next_node(index, division, "Mul")) {
    const std::string& gamma = other_input(*scale, division->output(0));
    if (index.float_constant(gamma) && index.constant(gamma)->shape() == Shape{shape->back().size}) {
      fusion.nodes.push_back(scale);
      fusion.fused.inputs.push_back(gamma);
    }
  }
  return fusion;
}

void apply_rms_norm(Editor& editor, Fusion& fusion) {
  std::vector<std::string>& inputs = fusion.fused.inputs;
  if (inputs.size() == 1) {
    const Node& last = *fusion.nodes.back();
    const auto width = static_cast<std::size_t>(editor.type(inputs[0]).shape->back().size);
    inputs.push_back(
        editor.add_constant(editor.graph_of(last), last.output(0) + "_gain", Tensor::vector(std::vector(width, 1.0F))));
  }
  apply_fusion(editor, fusion);
}

bool has_rms_norm(const Model& model) {
  const GraphIndex index(model);
  return std::ranges::any_of(all_nodes(model.graph),
                             [&](const Node* node) { return match_rms_norm(index, *node).has_value(); });
}

}  // namespace

void fuse_norms(Model& model) {
  if (find_squared_divisors(GraphIndex(model)).empty()) return;
  Model raised = model;
  raise_opset(raised, layer_norm_opset);
  if (Editor editor(raised); fuse_layer_norm(editor)) model = raised;
  if (has_rms_norm(model)) {
    raise_opset(model, rms_norm_opset);
    Editor editor(model);
    rewrite_each(editor, match_rms_norm, apply_rms_norm);
  }
  drop_dead_nodes(model);
}

}  // namespace onnxquant
