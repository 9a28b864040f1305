#include "evaluation/check_loading.h"

#include "base/error.h"
#include "model/graph/proto.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

std::optional<std::string> obstacle_to_loading(const Model& model) {
  try {
    const Session session(model, {.borrows_weights = true});
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

Model without_weights(Model model) {
  const auto is_large = [](const Initializer& stored) { return stored.tensor.data().size() >= small_tensor_bytes; };
  for (const Initializer& stored : model.graph.initializers) {
    if (is_large(stored)) model.graph.inputs.push_back({.name = stored.name, .type = type_of(stored.tensor)});
  }
  model.graph.initializers.remove_if(is_large);
  return model;
}

void require_loadable(const Model& result, const Model& source) {
  const std::optional<std::string> obstacle = obstacle_to_loading(result);
  if (obstacle && !obstacle_to_loading(source))
    fail(
        "the quantized model: {}\nYour model loads, so that is a fault in onnxquant. Another format or --exclude-nodes "
        "may avoid it.",
        *obstacle);
}

}  // namespace onnxquant
