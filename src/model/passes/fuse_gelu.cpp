// Before: y = x * (Erf(x / sqrt(2)) + 1) * 0.5, with the factors in any order
// After:  y = Gelu(x), where the opset has it

#include "model/ops/spelled_gelu.h"
#include "model/passes/match.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

std::optional<Fusion> match_gelu(const GraphIndex& index, const Node& node) {
  const auto gelu = gelu_from(index, node);
  return gelu ? std::optional(Fusion{gelu->nodes, {.op_type = "Gelu", .inputs = {gelu->input}}}) : std::nullopt;
}

}  // namespace

std::vector<std::vector<const Node*>> find_gelus(const GraphIndex& index) {
  std::vector<std::vector<const Node*>> groups;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (const auto fusion = match_gelu(index, *node)) groups.push_back(fusion->nodes);
  }
  return groups;
}

bool fuse_gelu(Editor& editor) {
  return editor.model().opset() >= gelu_opset && rewrite_each(editor, match_gelu, apply_fusion);
}

}  // namespace onnxquant
