// Before: an exact GELU, as one node or spelled out with Erf
// After:  ONNX Runtime's FastGelu if the result is then rounded to 8 bits, and otherwise its Gelu
// FastGelu approximates with Tanh. It is off by less than 0.0005, which the rounding hides, and with AVX2 takes a third
// less time. The runtime would fuse the exact one by itself, but not after a DequantizeLinear, which it copies for each
// reader.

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

std::optional<SpelledGelu> match_any_gelu(const Editor& editor, const Node& node) {
  if (!node.is("Gelu")) return gelu_from(editor, node);
  return is_rounded_next(editor, node.output(0)) ? std::optional(SpelledGelu{node.input(0), {&node}}) : std::nullopt;
}

void use_gelu_operator(Editor& editor, const SpelledGelu& gelu) {
  const Node& last = *gelu.nodes.back();
  editor.import_domain(runtime_domain, 1);
  editor.replace(last, {.op_type = is_rounded_next(editor, last.output(0)) ? "FastGelu" : "Gelu",
                        .inputs = {gelu.input},
                        .outputs = last.outputs,
                        .name = last.name,
                        .domain = std::string(runtime_domain)});
}

}  // namespace

void use_gelu_operators(Editor& editor) { rewrite_each(editor, match_any_gelu, use_gelu_operator); }

}  // namespace onnxquant
