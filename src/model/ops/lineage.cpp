#include "model/ops/lineage.h"

#include <algorithm>
#include <ranges>

#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using Names = HashSet<std::string>;

// A constant of this many elements counts as a learned weight, even if it is applied to values that come from shapes.
constexpr std::size_t largest_formula = 1024;

bool is_steered_by(const Node& node, std::size_t input) {
  if (node.is("Cast")) {
    const auto to = static_cast<ElementType>(node.integer("to", 0));
    return is_integer(to) && traits(to).bits >= 32;
  }
  return has(node, Trait::exact_inputs) || (input > 0 && has(node, Trait::exact_parameters));
}

// Returns the inputs that `steers` selects, and the tensors whose errors reach those unchanged.
template <typename Steers>
Names find_steering(const GraphIndex& index, std::span<const Node* const> nodes, const Steers& steers) {
  Names steering;
  for (const Node* node : nodes | std::views::reverse) {
    const bool multiplies_data = node->is("MatMul") && !weight_layout(index, *node);
    const bool passes =
        (only_selects_values(*node) || has(*node, Trait::passes_errors) || multiplies_data) &&
        std::ranges::any_of(node->outputs, [&](const std::string& name) { return steering.contains(name); });
    for (std::size_t input = 0; input < node->inputs.size(); ++input) {
      if (passes || steers(*node, input)) steering.insert(node->inputs[input]);
    }
  }
  return steering;
}

// What a tensor is computed from. A result has the highest origin among its operands, in the order listed here.
enum class Origin { constants, shapes, inputs, learned };

class Origins {
 public:
  Origins(const GraphIndex& index, const Names& steering) : index_(&index), steering_(&steering) {}

  Origin add(const Node& node) {
    const Origin origin = origin_of(node);
    for (const std::string& name : node.outputs) origins_[name] = origin;
    if (node.is("TopK")) origins_[node.output(1)] = std::min(origin, Origin::inputs);
    return origin;
  }

 private:
  [[nodiscard]] Origin origin_of(const std::string& name) const {
    if (name.empty() || index_->constant(name)) return Origin::constants;
    if (const auto found = origins_.find(name); found != origins_.end()) return found->second;
    // An input of a subgraph may hold anything, so it counts as learned.
    return index_->graph_of(name) == &index_->model().graph ? Origin::inputs : Origin::learned;
  }

  [[nodiscard]] Origin origin_of(const Node& node) const {
    if (role_of(node) == Role::reads_shape) return Origin::shapes;
    if (node.has_body() || !node.is_standard() || role_of(node) == Role::recurrent || node.is("DequantizeLinear"))
      return Origin::learned;
    Origin origin = role_of(node) == Role::draws_random ? Origin::inputs : Origin::constants;
    for (const std::string& name : node.inputs) origin = std::max(origin, origin_of(name));

    if (has(node, Trait::gives_indices)) return std::min(origin, Origin::inputs);
    // A sine is bounded, and a ConstantOfShape holds only a constant, so neither result holds sizes any more.
    if (origin == Origin::shapes && (has(node, Trait::periodic) || node.is("ConstantOfShape"))) return Origin::inputs;
    const auto layout = weight_layout(*index_, node);
    if (layout && steering_->contains(node.output(0)) && !has(node, Trait::convolution)) return origin;
    const auto is_large = [&](const std::string& name) {
      return index_->float_constant(name) && index_->constant(name)->size() >= largest_formula;
    };
    if (layout)
      return origin == Origin::shapes && layout->activation && !is_large(node.input(layout->weight)) ? origin
                                                                                                     : Origin::learned;
    // A parameter that is only sliced or expanded to a computed size, such as a class token, does not hold sizes.
    const bool spreads_constant = role_of(node) == Role::moves_values && origin_of(node.input(0)) == Origin::constants;
    if (origin == Origin::shapes && spreads_constant && !steering_->contains(node.output(0)) &&
        index_->float_constant(node.input(0)))
      return Origin::inputs;
    return origin;
  }

  const GraphIndex* index_;
  const Names* steering_;
  HashMap<std::string, Origin> origins_;
};

}  // namespace

Names find_masked_tensors(const GraphIndex& index, float limit) {
  const auto is_below = [&](const Tensor* tensor) {
    return tensor && tensor->type() == ElementType::float32 && has_value_below(*tensor, limit);
  };
  Names masked;
  for (const Node* node : all_nodes(index.model().graph)) {
    // A max pool picks an unmasked value, so the mask does not pass through it.
    const bool moves = (role_of(*node) == Role::moves_values && operator_of(*node).channels != ChannelFlow::pool) ||
                       role_of(*node) == Role::joins;
    const bool keeps_mask = moves || has(*node, Trait::passes_masks);
    const auto is_mask = [&](const std::string& name) {
      return masked.contains(name) || is_below(index.constant(name));
    };
    if ((keeps_mask && std::ranges::any_of(node->inputs, is_mask)) ||
        (node->is("ConstantOfShape") && is_below(node->find<Tensor>("value")))) {
      masked.insert(node->outputs.begin(), node->outputs.end());
    }
  }
  masked.erase("");
  return masked;
}

Names find_divisors(const GraphIndex& index) {
  Names divisors;
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  for (const Node* node : nodes | std::views::reverse) {
    const Tensor* exponent = node->is("Pow") ? index.float_constant(node->input(1)) : nullptr;
    const bool inverts =
        has(*node, Trait::fails_at_zero) || (exponent && exponent->size() == 1 && exponent->values<float>()[0] < 0);
    const bool keeps_zero = node->is("Sqrt") || exponent || role_of(*node) == Role::moves_values;
    if (inverts || (keeps_zero && divisors.contains(node->output(0)))) divisors.insert(node->input(0));
    if (node->is("Div")) divisors.insert(node->input(1));
    if (node->is("BatchNormalization")) divisors.insert(node->input(4));
  }
  divisors.erase("");
  return divisors;
}

Names find_squared_divisors(const GraphIndex& index) {
  const auto squares = [](const Node& node) {
    return node.is("Pow") || node.is("ReduceSumSquare") || (node.is("Mul") && node.input(0) == node.input(1));
  };
  const auto carries = [&](const Node& node) {
    const bool is_product = node.is("Mul") && !index.constant(node.input(0)) && !index.constant(node.input(1));
    const bool is_linear = has(node, Trait::linear) || operator_of(node).channels == ChannelFlow::pool;
    return (is_linear && !is_product) || only_selects_values(node) || node.is("Sqrt") || node.is("Max") ||
           node.is("Sum");
  };
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  Names dividing = find_divisors(index);
  for (const Node* node : nodes | std::views::reverse) {
    if (node->is("Sqrt") || (carries(*node) && dividing.contains(node->output(0))))
      dividing.insert(node->inputs.begin(), node->inputs.end());
  }
  Names found;
  for (const Node* node : nodes) {
    const bool follows =
        std::ranges::any_of(node->inputs, [&](const std::string& name) { return found.contains(name); });
    const bool inverts =
        node->is("Reciprocal") || node->is("Pow") || (node->is("Div") && index.constant(node->input(0)));
    const bool leads_on = dividing.contains(node->output(0)) && (squares(*node) || (follows && carries(*node)));
    if (leads_on || (follows && inverts)) found.insert(node->output(0));
  }
  return found;
}

Names find_spectral_tensors(const GraphIndex& index) {
  Names powers;
  Names signals;
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  for (const Node* node : nodes | std::views::reverse) {
    const Role role = role_of(*node);
    const bool has_bias =
        role == Role::weighted && index.float_constant(node->input(2)) &&
        std::ranges::any_of(index.constant(node->input(2))->values<float>(), [](float value) { return value != 0; });
    const bool is_linear = (role == Role::weighted && !has_bias) || role == Role::moves_values || role == Role::joins ||
                           has(*node, Trait::linear);
    const bool squares = has(*node, Trait::gives_magnitudes) || (node->is("Mul") && node->input(0) == node->input(1));
    const auto writes = [&](const Names& names) {
      return std::ranges::any_of(node->outputs, [&](const std::string& name) { return names.contains(name); });
    };
    if ((writes(powers) && squares) || (writes(signals) && (is_linear || squares || node->is("Sqrt")))) {
      signals.insert(node->inputs.begin(), node->inputs.end());
    } else if (node->is("Log") ||
               (writes(powers) && (is_linear || node->is("Clip") || node->is("Max") || node->is("Sqrt")))) {
      powers.insert(node->inputs.begin(), node->inputs.end());
    }
  }
  // A filter bank between the squaring and the logarithm, such as a mel filter bank, is included too.
  for (const Node* node : nodes) {
    const bool follows = std::ranges::any_of(
        node->inputs, [&](const std::string& name) { return signals.contains(name) && !index.constant(name); });
    if (follows && powers.contains(node->output(0))) signals.insert(node->output(0));
    signals.erase("");
  }
  return signals;
}

Names find_exact_tensors(const GraphIndex& index) {
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  const Names steering = find_steering(index, nodes, is_steered_by);
  const Names coordinates = find_steering(index, nodes, [](const Node& node, std::size_t input) {
    return input == 1 && has(node, Trait::takes_coordinates);
  });
  Origins origins(index, steering);
  Names exact;
  for (const ValueInfo& input : index.model().graph.inputs) {
    if (steering.contains(input.name)) exact.insert(input.name);
  }
  for (const Node* node : nodes) {
    const Origin origin = origins.add(*node);
    for (const std::string& name : node->outputs) {
      if (origin == Origin::shapes || (origin != Origin::learned && steering.contains(name))) exact.insert(name);
      // A learned offset has a small range and may be rounded, but not its sum with a position in the whole image.
      if (coordinates.contains(name) && !weight_layout(index, *node)) exact.insert(name);
    }
  }
  exact.erase("");
  return exact;
}

}  // namespace onnxquant
