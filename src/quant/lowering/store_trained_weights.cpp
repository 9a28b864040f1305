// Before: DequantizeLinear(QuantizeLinear(float weight)), as quantization-aware training exports it
// After:  DequantizeLinear(those very integers), with the scales and zero points that training has found

#include "model/ops/operators.h"
#include "quant/lowering/lowering.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

// Adds the weighted nodes that read a tensor through Q/DQ nodes, clamps and changes of shape.
void add_weighted_readers(const GraphIndex& index, const std::string& name, HashSet<const Node*>& readers) {
  for (const Use& use : index.uses(name)) {
    const Node& node = *use.node;
    if (role_of(node) == Role::weighted || role_of(node) == Role::recurrent ||
        has(node, Trait::looks_up | Trait::other_weights)) {
      readers.insert(&node);
    } else if (use.input == 0 && (has(node, Trait::converts) || only_selects_values(node))) {
      add_weighted_readers(index, node.output(0), readers);
    }
  }
}

}  // namespace

std::size_t store_trained_weights(Editor& editor) {
  const auto is_constant = [&](const std::string& name) { return name.empty() || editor.constant(name); };
  Model folded{.ir_version = editor.model().ir_version, .opsets = editor.model().opsets};
  std::vector<const Node*> quantizers;
  HashSet<std::string> stored{""};
  HashSet<const Node*> readers;
  for (const Node* node : all_nodes(editor.model().graph)) {
    if (!node->is("QuantizeLinear") || !std::ranges::all_of(node->inputs, is_constant)) continue;
    quantizers.push_back(node);
    add_weighted_readers(editor, node->output(0), readers);
    folded.graph.nodes.push_back(*node);
    folded.graph.outputs.push_back({.name = node->output(0)});
    for (const std::string& name : node->inputs) {
      if (stored.insert(name).second) folded.graph.initializers.push_back({name, *editor.constant(name)});
    }
  }
  if (quantizers.empty()) return 0;
  for (std::size_t at = 0; Tensor& values : run_constants(folded))
    editor.replace_with_constants(*quantizers[at++], {std::move(values)});
  return readers.size();
}

}  // namespace onnxquant
