#include "model/ops/readers.h"

#include <cmath>

#include "model/ops/operators.h"
#include "model/ops/spelled_gelu.h"

namespace onnxquant {
namespace {

// Beyond these magnitudes, Sigmoid and Tanh are within 0.0001 of their limits, and x * Sigmoid(x) within 0.0005.
constexpr float sigmoid_settles = 10;
constexpr float tanh_settles = 5;

// Below this, a GELU is within 0.00002 of zero.
constexpr float gelu_settles = -4.5F;

Interval gate_interval(const Node& node) {
  if (node.is("Sigmoid")) return {-sigmoid_settles, sigmoid_settles};
  const float alpha = node.real("alpha", 0.2F);
  const float beta = node.real("beta", 0.5F);
  return node.is("HardSigmoid") && alpha > 0 ? Interval{-beta / alpha, (1 - beta) / alpha} : Interval{};
}

Interval interval_of(const GraphIndex& index, const Use& use) {
  const Node& node = *use.node;
  if (node.is("Mul")) {
    const Node* gate = index.producer(node.input(1 - use.input));
    return gate && gate->input(0) == node.input(use.input) ? Interval{.low = gate_interval(*gate).low} : Interval{};
  }
  if (node.is("HardSwish")) return {.low = -3};
  if (node.is("Gelu")) return {.low = gelu_settles};
  if (node.is("Tanh")) return {-tanh_settles, tanh_settles};
  // If a Sigmoid is a result and not a gate, its input is not clipped: the order and log of tiny probabilities matter.
  if (node.is("Sigmoid")) {
    const auto multiplies = [](const Use& next) {
      return next.node->is("Mul") || role_of(*next.node) == Role::weighted;
    };
    if (index.is_output(node.output(0)) || !std::ranges::all_of(index.uses(node.output(0)), multiplies)) return {};
  }
  return use.input == 0 ? clamp_interval(index, node).value_or(gate_interval(node)) : Interval{};
}

}  // namespace

std::optional<Interval> clamp_interval(const GraphIndex& index, const Node& node) {
  if (node.is("Relu")) return Interval{.low = 0};
  if (!node.is("Clip")) return std::nullopt;
  Interval interval;
  for (const std::size_t input : {1U, 2U}) {
    if (node.input(input).empty()) continue;
    const Tensor* limit = index.float_constant(node.input(input));
    if (!limit || limit->size() != 1) return std::nullopt;
    (input == 1 ? interval.low : interval.high) = limit->values<float>()[0];
  }
  return interval.low <= interval.high ? std::optional(interval) : std::nullopt;
}

Interval relevant_interval(const GraphIndex& index, const std::string& tensor) {
  if (index.is_output(tensor)) return {};
  HashSet<const Node*> in_gelus;
  for (const Use& use : index.uses(tensor)) {
    if (const auto gelu = gelu_from(index, *use.node)) in_gelus.insert(gelu->nodes.begin(), gelu->nodes.end());
  }
  std::optional<Interval> all;
  for (const Use& use : index.uses(tensor)) {
    if (role_of(*use.node) == Role::reads_shape) continue;
    const Interval own = in_gelus.contains(use.node) ? Interval{.low = gelu_settles} : interval_of(index, use);
    all = all ? all->joined(own) : own;
  }
  return all.value_or(Interval{});
}

bool holds_mask(float low, float high) {
  constexpr float drowned = 64;
  return low <= weakest_mask && std::abs(high) < -low / drowned;
}

}  // namespace onnxquant
