// Before: a GELU that is spelled out with Erf
// After:  ONNX Runtime's Gelu
// The runtime would fuse it by itself, but not after a DequantizeLinear, which it copies for each reader. Its FastGelu
// only approximates, and is the slower one with AVX-512.

#include "model/ops/operators.h"
#include "model/ops/spelled_gelu.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

void use_gelu_operator(Editor& editor, const SpelledGelu& gelu) {
  const Node& last = *gelu.nodes.back();
  editor.import_domain(runtime_domain, 1);
  editor.replace(last, {.op_type = "Gelu",
                        .inputs = {gelu.input},
                        .outputs = last.outputs,
                        .name = last.name,
                        .domain = std::string(runtime_domain)});
}

}  // namespace

void use_gelu_operators(Editor& editor) { rewrite_each(editor, gelu_from, use_gelu_operator); }

}  // namespace onnxquant
