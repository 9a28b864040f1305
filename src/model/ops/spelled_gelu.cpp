#include "model/ops/spelled_gelu.h"

#include <numbers>

#include "model/ops/neighbours.h"

namespace onnxquant {
namespace {

// Returns x if the node computes x / sqrt(2) or x * sqrt(1/2), and an empty string otherwise.
std::string unscaled_input(const GraphIndex& index, const Node& node) {
  constexpr float root_two = std::numbers::sqrt2_v<float>;
  if (node.is("Div") && is_about(index, node.input(1), root_two)) return node.input(0);
  for (const std::string& input : node.inputs) {
    if (node.is("Mul") && is_about(index, input, 1 / root_two)) return other_input(node, input);
  }
  return {};
}

}  // namespace

std::optional<SpelledGelu> gelu_from(const GraphIndex& index, const Node& node) {
  const std::string x = unscaled_input(index, node);
  const Node* erf = next_node(index, &node, "Erf");
  const Node* shift = next_node(index, erf, "Add");
  const Node* first = next_node(index, shift, "Mul");
  if (x.empty() || !first || !is_about(index, other_input(*shift, erf->output(0)), 1)) return std::nullopt;

  SpelledGelu gelu{.input = x, .nodes = {&node, erf, shift}};
  const auto are_x_and_half = [&](const std::string& a, const std::string& b) {
    return (a == x && is_about(index, b, 0.5F)) || (b == x && is_about(index, a, 0.5F));
  };
  const std::string& factor = other_input(*first, shift->output(0));
  const Node* before = index.producer(factor, "Mul");
  const Node* after = next_node(index, first, "Mul");
  if (before && index.sole_consumer(factor) && are_x_and_half(before->input(0), before->input(1))) {
    gelu.nodes.insert(gelu.nodes.end(), {before, first});
  } else if (after && are_x_and_half(factor, other_input(*after, first->output(0)))) {
    gelu.nodes.insert(gelu.nodes.end(), {first, after});
  } else {
    return std::nullopt;
  }
  return gelu;
}

}  // namespace onnxquant
