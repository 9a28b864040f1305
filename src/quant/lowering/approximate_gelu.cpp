// Before: an exact GELU, as one node or spelled out with Erf, whose result is then rounded to 8 bits
// After:  ONNX Runtime's FastGelu, which approximates it with Tanh
// The two differ by less than 0.0005, which the rounding hides, and the approximation takes a third less time.

#include "model/ops/operators.h"
#include "model/ops/spelled_gelu.h"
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

std::optional<SpelledGelu> match_rounded_gelu(const Editor& editor, const Node& node) {
  const auto gelu = node.is("Gelu") ? SpelledGelu{node.input(0), {&node}} : gelu_from(editor, node);
  return gelu && is_rounded_next(editor, gelu->nodes.back()->output(0)) ? gelu : std::nullopt;
}

void use_fast_gelu(Editor& editor, const SpelledGelu& gelu) {
  const Node& last = *gelu.nodes.back();
  editor.import_domain(runtime_domain, 1);
  editor.replace(last, {.op_type = "FastGelu",
                        .inputs = {gelu.input},
                        .outputs = last.outputs,
                        .name = last.name,
                        .domain = std::string(runtime_domain)});
}

}  // namespace

void approximate_gelu(Editor& editor) { rewrite_each(editor, match_rounded_gelu, use_fast_gelu); }

}  // namespace onnxquant
