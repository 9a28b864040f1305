// Before: y = Clip(x + 3, 0, 6) / 6;  or y = z * Clip(x + 3, 0, 6) / 6, which is a hard swish where z is x
// After:  y = HardSigmoid(x);         or y = z * HardSigmoid(x)

#include "model/ops/readers.h"
#include "model/passes/match.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

struct Match {
  Fusion fusion;
  std::string factor;  // The name of z, or an empty string if there is none.
};

const Node* next_sixth(const Editor& editor, const Node* node) {
  if (const Node* div = next_node(editor, node, "Div")) return is_about(editor, div->input(1), 6) ? div : nullptr;
  const Node* mul = next_node(editor, node, "Mul");
  return mul && is_about(editor, other_input(*mul, node->output(0)), 1.0F / 6) ? mul : nullptr;
}

std::optional<Match> match_hard_sigmoid(const Editor& editor, const Node& node) {
  const Node* clip = node.is("Add") ? next_node(editor, &node, "Clip") : nullptr;
  const auto limits = clip ? clamp_interval(editor, *clip) : std::nullopt;
  if (!limits || limits->low != 0 || limits->high != 6) return std::nullopt;
  const std::string& x = node.input(is_about(editor, node.input(1), 3) ? 0 : 1);
  if (!is_about(editor, other_input(node, x), 3) || editor.rank(x) == 0U) return std::nullopt;

  Match match{.fusion = {.nodes = {&node, clip}, .fused = {.op_type = "HardSigmoid", .inputs = {x}}}};
  match.fusion.fused.set("alpha", 1.0F / 6);
  const Node* last = next_sixth(editor, clip);
  if (const Node* product = next_node(editor, clip, "Mul"); product && !last) {
    match.factor = other_input(*product, clip->output(0));
    match.fusion.nodes.push_back(product);
    last = next_sixth(editor, product);
  }
  if (last == nullptr) return std::nullopt;
  match.fusion.nodes.push_back(last);
  return match;
}

void fuse(Editor& editor, Match& match) {
  Fusion& fusion = match.fusion;
  if (!match.factor.empty()) {
    const std::string gate = editor.fresh_name(fusion.nodes.back()->output(0) + "_gate");
    fusion.fused.outputs = {gate};
    editor.insert_before(*fusion.nodes.back(), fusion.fused);
    fusion.fused = {.op_type = "Mul", .inputs = {match.factor, gate}};
  }
  apply_fusion(editor, fusion);
}

}  // namespace

bool fuse_hard_sigmoid(Editor& editor) { return rewrite_each(editor, match_hard_sigmoid, fuse); }

}  // namespace onnxquant
