// Before: Q/DQ nodes in an opset that is newer than the linked ONNX library
// After:  the same in the newest opset that it knows; or, if an operator needs the newer one, ONNX Runtime's own Q/DQ
// Each such opset so far has given Q/DQ a new version, for new types, which ONNX Runtime 1.32 has no kernel for.

#include "model/graph/check.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {

void fit_newer_opset(Model& model) {
  const std::int64_t opset = model.opset();
  if (opset <= newest_known_opset()) return;
  model.set_opset("", newest_known_opset());
  if (!find_violation(model)) return;

  model.set_opset("", opset);
  model.set_opset("com.microsoft", 1);
  for_each_graph(model.graph, [](Graph& graph) {
    for (Node& node : graph.nodes) {
      if (node.is("QuantizeLinear") || node.is("DequantizeLinear")) node.domain = "com.microsoft";
    }
  });
}

}  // namespace onnxquant
