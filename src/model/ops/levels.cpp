#include "model/ops/levels.h"

#include <cmath>
#include <numeric>
#include <ranges>

#include "model/graph/default_inputs.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using TensorSet = HashSet<std::string>;

bool reads_any(const Node& node, const TensorSet& names) {
  return std::ranges::any_of(node.inputs, [&](const std::string& name) { return names.contains(name); });
}

bool all_within(const Tensor* constant, float limit) {
  return constant &&
         std::ranges::all_of(constant->values<float>(), [&](float value) { return std::abs(value) <= limit; });
}

// Whether scaling the node's input scales its output alike.
bool keeps_level(const Node& node) {
  const ChannelFlow flow = operator_of(node).channels;
  return role_of(node) == Role::moves_values || role_of(node) == Role::interpolates ||
         flow == ChannelFlow::elementwise || flow == ChannelFlow::pool || flow == ChannelFlow::reduce ||
         flow == ChannelFlow::pad || node.is("Cast") || node.is("ReduceL1") || node.is("ReduceL2") || node.is("STFT") ||
         node.is("DFT");
}

// How a tensor follows an input: if that is scaled by k, the tensor is scaled by k to the power of `degree`.
struct InputLevel {
  float degree = 1;
  int layers = 0;         // The number of weighted nodes since the input.
  bool has_bias = false;  // Whether a bias was added, after which only a norm that comes next removes the level.
};

class LevelFinder {
 public:
  explicit LevelFinder(const GraphIndex& index) : index_(&index) {
    for (const ValueInfo& input : index.model().graph.inputs) {
      if (is_floating(input.type.element)) levels_[input.name] = {};
    }
  }

  TensorSet run() {
    const std::vector<const Node*> nodes = all_nodes(index_->model().graph);
    for (const Node* node : nodes) {
      if (std::ranges::none_of(node->inputs, [&](const std::string& name) { return levels_.contains(name); })) continue;
      const std::optional<InputLevel> level = level_after(*node);
      if (level && level->degree == 0) {
        norms_.insert(node);
      } else if (level) {
        for (const std::string& name : node->outputs) levels_[name] = *level;
      }
    }
    for (const Node* node : nodes | std::views::reverse) {
      for (const std::string& name : node->outputs) settle(name);
    }
    return std::move(found_);
  }

 private:
  void settle(const std::string& name) {
    const auto ends_in_norm = [&](const Use& use) {
      return norms_.contains(use.node) || role_of(*use.node) == Role::reads_shape ||
             found_.contains(use.node->output(0));
    };
    const auto reads_values = [](const Use& use) { return role_of(*use.node) != Role::reads_shape; };
    if (levels_.contains(name) && !index_->is_output(name) && std::ranges::any_of(index_->uses(name), reads_values) &&
        std::ranges::all_of(index_->uses(name), ends_in_norm))
      found_.insert(name);
  }

  [[nodiscard]] std::optional<InputLevel> level_of(const std::string& name) const {
    const auto found = levels_.find(name);
    return found == levels_.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] std::optional<InputLevel> level_after(const Node& node) const {
    // A whole network of ReLUs may scale with its input, but only a front end is trained to see all levels.
    constexpr int most_layers = 2;
    std::optional<InputLevel> level = level_of(node.input(0));
    if (has(node, Trait::removes_level)) return level ? std::optional(InputLevel{.degree = 0}) : std::nullopt;
    if (const auto layout = role_of(node) == Role::weighted ? weight_layout(*index_, node) : std::nullopt) {
      level = level_of(node.input(*layout->activation));
      if (!level || level->has_bias || ++level->layers > most_layers) return std::nullopt;
      level->has_bias = !node.input(2).empty() && !all_within(index_->float_constant(node.input(2)), 0);
      return level;
    }
    if (level && keeps_level(node)) return level->has_bias && node.is("Relu") ? std::nullopt : level;
    if (const auto exponent = exponent_of(node); level && exponent) {
      level->degree *= *exponent;
      return level;
    }
    if (node.is("Mul") || node.is("Div")) return level_of_product(node);
    const bool combines = operator_of(node).channels == ChannelFlow::sum || role_of(node) == Role::joins ||
                          node.is("Max") || node.is("Clip");
    return combines ? level_of_sum(node) : std::nullopt;
  }

  [[nodiscard]] std::optional<float> exponent_of(const Node& node) const {
    if (node.is("Sqrt")) return 0.5F;
    if (node.is("Reciprocal")) return -1.0F;
    if (node.is("ReduceSumSquare")) return 2.0F;
    const Tensor* exponent = node.is("Pow") ? index_->constant(node.input(1)) : nullptr;
    return exponent && exponent->size() == 1 ? std::optional(to_floats(*exponent)[0]) : std::nullopt;
  }

  // A factor that is no constant and has no level, such as a mask, is taken not to depend on the level.
  [[nodiscard]] std::optional<InputLevel> level_of_product(const Node& node) const {
    const InputLevel left = level_of(node.input(0)).value_or(InputLevel{.degree = 0});
    const InputLevel right = level_of(node.input(1)).value_or(InputLevel{.degree = 0});
    return InputLevel{left.degree + (node.is("Div") ? -right.degree : right.degree),
                      std::max(left.layers, right.layers), left.has_bias || right.has_bias};
  }

  [[nodiscard]] std::optional<InputLevel> level_of_sum(const Node& node) const {
    constexpr float largest_epsilon = 1e-3F;
    std::optional<InputLevel> sum;
    bool adds_bias = false;
    for (const std::string& name : node.inputs) {
      if (name.empty() || all_within(index_->float_constant(name), largest_epsilon)) continue;
      const std::optional<InputLevel> term = level_of(name);
      if (!term && has(node, Trait::adds) && index_->constant(name)) {
        adds_bias = true;
        continue;
      }
      if (!term || (sum && sum->degree != term->degree)) return std::nullopt;
      sum = InputLevel{term->degree, std::max(term->layers, sum ? sum->layers : 0),
                       term->has_bias || (sum && sum->has_bias)};
    }
    if (!sum || (adds_bias && (sum->has_bias || sum->degree != 1))) return std::nullopt;
    sum->has_bias |= adds_bias;
    return sum;
  }

  const GraphIndex* index_;
  HashMap<std::string, InputLevel> levels_;
  HashSet<const Node*> norms_;
  TensorSet found_;
};

bool is_open_axis(const GraphIndex& index, const std::string& tensor, std::int64_t axis) {
  const auto& shape = index.type(tensor).shape;
  if (!shape || shape->empty()) return true;
  const std::int64_t rank = std::ssize(*shape);
  const auto at = static_cast<std::size_t>(((axis % rank) + rank) % rank);
  return !(*shape)[at].is_fixed();
}

bool sums_over_open_axis(const GraphIndex& index, const Node& node) {
  const Tensor* given = index.constant(node.input(1));
  Shape axes = given && is_integer(given->type()) ? to_integers(*given) : node.integers("axes");
  if (axes.empty()) {
    axes.resize(index.rank(node.input(0)).value_or(1));
    std::iota(axes.begin(), axes.end(), 0);
  }
  return std::ranges::any_of(axes, [&](std::int64_t axis) { return is_open_axis(index, node.input(0), axis); });
}

bool has_open_length(const Model& model) {
  return std::ranges::any_of(model.graph.inputs, [](const ValueInfo& input) {
    const auto& shape = input.type.shape;
    if (!shape || shape->empty()) return !shape;
    // The first of several axes is taken to be a batch.
    return !std::all_of(shape->begin() + (shape->size() > 1 ? 1 : 0), shape->end(), std::mem_fn(&Dim::is_fixed));
  });
}

class GrowthFinder {
 public:
  explicit GrowthFinder(const GraphIndex& index) : index_(&index) {}

  TensorSet run() {
    for (const Node* node : all_nodes(index_->model().graph)) {
      const bool inverts =
          node->is("Reciprocal") ? is_length(node->input(0)) : node->is("Div") && is_length(node->input(1));
      const bool mixes =
          only_selects_values(*node) || has(*node, Trait::linear) || node->is("Where") || node->is("Dropout");
      if (role_of(*node) == Role::reads_shape || (reads_any(*node, sizes_) && reads_only_sizes(*node))) {
        mark(*node, sizes_);
      } else if (inverts || (node->is("Mul") && reads_any(*node, shares_) && reads_any(*node, growing_))) {
        // A growing value over the length is a mean, which does not grow. Any other value over the length is a share.
        if (inverts && (node->is("Reciprocal") || !growing_.contains(node->input(0)))) mark(*node, shares_);
      } else if (starts_growth(*node) || passes_growth(*node)) {
        mark(*node, growing_);
      } else if (node->is("Softmax") ||
                 (mixes && !node->is("ReduceSum") && reads_any(*node, shares_) && keeps_shares(*node))) {
        mark(*node, shares_);
      } else if (selects(*node) || (mixes && reads_any(*node, selections_) && reads_only_selections(*node))) {
        mark(*node, selections_);
      }
    }
    return std::move(growing_);
  }

 private:
  static void mark(const Node& node, TensorSet& names) {
    std::ranges::copy_if(node.outputs, std::inserter(names, names.end()), std::not_fn(&std::string::empty));
  }

  [[nodiscard]] bool is_length(const std::string& name) const {
    return growing_.contains(name) || sizes_.contains(name);
  }

  [[nodiscard]] bool reads_only_sizes(const Node& node) const {
    const auto is_size = [&](const std::string& name) {
      return name.empty() || index_->constant(name) || sizes_.contains(name);
    };
    return !node.is("ConstantOfShape") && !node.is("Expand") && std::ranges::all_of(node.inputs, is_size);
  }

  // A residual connection ends the weights of an attention or a pooling.
  [[nodiscard]] static bool keeps_shares(const Node& node) { return !has(node, Trait::adds); }

  [[nodiscard]] bool selects(const Node& node) const {
    return node.is("OneHot") || (node.is("Cast") && !is_floating(index_->type(node.input(0)).element));
  }

  [[nodiscard]] bool reads_only_selections(const Node& node) const {
    return std::ranges::all_of(node.inputs, [&](const std::string& name) {
      return name.empty() || index_->constant(name) || selections_.contains(name) ||
             !is_floating(index_->type(name).element);
    });
  }

  [[nodiscard]] bool starts_growth(const Node& node) const {
    if (reads_any(node, shares_)) return false;
    if (has(node, Trait::sums_axes)) return sums_over_open_axis(*index_, node);
    if (!node.is("MatMul") || weight_layout(*index_, node) || reads_any(node, selections_)) return false;
    // Either operand may be the only one whose size is known.
    return index_->rank(node.input(0)) && index_->rank(node.input(1)) > 1U &&
           is_open_axis(*index_, node.input(0), -1) && is_open_axis(*index_, node.input(1), -2);
  }

  [[nodiscard]] bool passes_growth(const Node& node) const {
    if (!reads_any(node, growing_)) return false;
    if (keeps_level(node) || node.is("Sqrt") || node.is("Pow") || node.is("Div") || node.is("Clip"))
      return growing_.contains(node.input(0));
    // A trained network adds no growing sum to its other activations, so such a sum is taken to be bounded after all.
    if (operator_of(node).channels == ChannelFlow::sum) {
      return std::ranges::all_of(
          node.inputs, [&](const std::string& name) { return growing_.contains(name) || index_->constant(name); });
    }
    return role_of(node) == Role::weighted || role_of(node) == Role::joins || node.is("Mul") || node.is("Max");
  }

  const GraphIndex* index_;
  TensorSet growing_;
  TensorSet sizes_;       // These are computed from shapes alone.
  TensorSet shares_;      // These were divided by a sum or a length, so that their own sum does not grow.
  TensorSet selections_;  // These hold zeros and ones, with which a MatMul picks rows.
};

}  // namespace

TensorSet find_level_free_tensors(const GraphIndex& index) { return LevelFinder(index).run(); }

TensorSet find_growing_tensors(const GraphIndex& index) {
  return has_open_length(index.model()) ? GrowthFinder(index).run() : TensorSet{};
}

TensorSet find_adapter_tensors(const GraphIndex& index) {
  TensorSet found;
  for (const Node* node : all_nodes(index.model().graph)) {
    const bool multiplies = node->is("Mul") || (role_of(*node) == Role::weighted && !weight_layout(index, *node));
    const bool follows = multiplies ? reads_any(*node, found) : keeps_level(*node) && found.contains(node->input(0));
    if (is_default_input(*node) || follows) found.insert(node->output(0));
  }
  return found;
}

}  // namespace onnxquant
