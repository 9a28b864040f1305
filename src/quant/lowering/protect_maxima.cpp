// Before: m = ReduceMax(x) or GlobalMaxPool(x), which leads to a QuantizeLinear
// After:  the same, with Max(m, m) in the place of m
// OpenVINO would make the QuantizeLinear part of the reduction, which then keeps its running maximum in integers. It
// fuses nothing into a node whose result is read twice.

#include "model/ops/operators.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

const Node* match_rounded_maximum(const Editor& editor, const Node& node) {
  if (!node.is("ReduceMax") && !node.is("GlobalMaxPool")) return nullptr;
  const Node* reader = editor.sole_consumer(node.output(0));
  while (reader && !reader->is("QuantizeLinear") && role_of(*reader) != Role::weighted)
    reader = editor.sole_consumer(reader->output(0));
  return reader && reader->is("QuantizeLinear") ? &node : nullptr;
}

void read_twice(Editor& editor, const Node& reduction) {
  const std::string& maximum = reduction.output(0);
  const Use use = editor.uses(maximum).front();
  const std::string copy =
      editor.compute_before(*use.node, {.op_type = "Max", .inputs = {maximum, maximum}}, maximum + "_apart");
  editor.set_input(*use.node, use.input, copy);
}

}  // namespace

void protect_maxima(Editor& editor) { rewrite_each(editor, match_rounded_maximum, read_twice); }

}  // namespace onnxquant
