// Before: an exact GELU, as one node or spelled out with Erf, whose result is then rounded to 8 bits
// After:  ONNX Runtime's FastGelu, which approximates it with Tanh
// The two differ by less than 0.0005, which the rounding hides, and the approximation takes a third less time.

#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

bool is_rounded_next(const GraphIndex& index, const std::string& name) {
  const Node* reader = index.sole_consumer(name);
  // Smoothing may have put a Mul between the two.
  if (reader && reader->is("Mul") && index.constant(reader->input(1))) reader = index.sole_consumer(reader->output(0));
  if (!reader || index.type(name).element != ElementType::float32) return false;
  return reader->is("DynamicQuantizeLinear") ||
         (reader->is("QuantizeLinear") && traits(index.type(reader->input(2)).element).bits == 8);
}

}  // namespace

void approximate_gelu(Editor& editor) {
  std::vector<std::vector<const Node*>> gelus = find_gelus(editor);
  for (const Node* node : all_nodes(editor.model().graph)) {
    if (node->is("Gelu")) gelus.push_back({node});
  }
  for (const std::vector<const Node*>& nodes : gelus) {
    const Node& first = *nodes.front();
    const Node& last = *nodes.back();
    if (!is_rounded_next(editor, last.output(0))) continue;
    editor.import_domain(runtime_domain, 1);
    editor.replace(last, {.op_type = "FastGelu",
                          .inputs = {first.input(editor.constant(first.input(0)) ? 1 : 0)},
                          .outputs = last.outputs,
                          .name = last.name,
                          .domain = std::string(runtime_domain)});
  }
}

}  // namespace onnxquant
