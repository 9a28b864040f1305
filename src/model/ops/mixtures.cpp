#include "model/ops/mixtures.h"

#include "model/tensor/convert.h"

namespace onnxquant {

std::optional<WeightMatrix> stacked_experts(const GraphIndex& index, const Node& node, std::size_t input) {
  const bool has_form = is_mixture(node) && node.text("activation_type", "") == "swiglu" &&
                        node.integer("swiglu_fusion", 0) == 1 && node.input(6).empty();
  const Tensor* first = has_form ? index.constant(node.input(expert_inputs[0])) : nullptr;
  const Tensor* second = first ? index.constant(node.input(expert_inputs[1])) : nullptr;
  if (!second || second->rank() != 3 || second->size() == 0 || std::ranges::count(expert_inputs, input) == 0)
    return std::nullopt;
  const Shape& sizes = second->shape();
  const ElementType type = second->type();
  if (first->shape() != Shape{sizes[0], 2 * sizes[2], sizes[1]} || (type != ElementType::float32 && !is_half(type)))
    return std::nullopt;
  const Tensor& stack = input == expert_inputs[0] ? *first : *second;
  return WeightMatrix{
      node.input(input), stack.reshaped({sizes[0] * stack.shape()[1], stack.shape()[2]}), true, type, {node.name}};
}

HashSet<const Node*> find_routers(const GraphIndex& index) {
  std::vector<std::string> open;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (is_mixture(*node)) open.push_back(node->input(1));
  }
  HashSet<const Node*> routers;
  for (HashSet<const Node*> seen; !open.empty();) {
    const Node* node = index.producer(open.back());
    open.pop_back();
    if (!node || role_of(*node) == Role::reads_shape || !seen.insert(node).second) continue;
    if (matrix_of(index, *node)) {
      routers.insert(node);
    } else {
      open.insert(open.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  return routers;
}

}  // namespace onnxquant
