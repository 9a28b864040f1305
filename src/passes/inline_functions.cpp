// Before: y = Block(x, w), with a model-local function Block
// After:  the nodes of Block's body, under names that end in the call's number

#include <onnx/inliner/inliner.h>

#include "graph/proto.h"
#include "passes/passes.h"
#include "support/error.h"
#include "support/text.h"

namespace onnxquant {

void inline_functions(Model& model) {
  if (model.functions.empty()) return;
  HiddenWeights weights;
  onnx::ModelProto proto = weights.hide(model);
  try {
    onnx::inliner::InlineLocalFunctions(proto, /*convert_version=*/true);
  } catch (const std::runtime_error& error) {
    fail("the model's local functions cannot be inlined: {}", split(error.what(), '\n').front());
  }
  model = weights.restore(proto);
}

}  // namespace onnxquant
