#include "model/ops/levels.h"
#include "model/ops/lineage.h"
#include "model/ops/operators.h"
#include "model/ops/readers.h"
#include "model/ops/state.h"
#include "model/ops/weights.h"
#include "model/shapes/element_types.h"
#include "quant/plan/build_plan.h"

namespace onnxquant {
namespace {

constexpr float largest_half = 65504;
constexpr float smallest_normal_half = 0x1p-14F;
constexpr float largest_exact_integer = 2048;
// New data may exceed what the samples showed by this factor.
constexpr float headroom = 4;
// Above this, float16's steps are more than a hundredth of a radian.
constexpr float largest_phase = 16;

using Reason = std::optional<std::string>;

class Float16Planner {
 public:
  Float16Planner(const GraphIndex& index, const Statistics& statistics, const Float16Rules& rules)
      : index_(&index),
        statistics_(&statistics),
        rules_(&rules),
        types_(index.model()),
        exact_(find_exact_tensors(index)),
        spectral_(find_spectral_tensors(index)),
        divisors_(find_divisors(index)),
        masked_(find_masked_tensors(index, -largest_half)) {
    if (rules.storage_only) return;
    for (const std::string& name : find_growing_tensors(index)) hazards_[name] = "grows with the length of the input";
    for (const std::string& name : find_squared_divisors(index))
      hazards_[name] = "holds squares, which may vanish or overflow";
    for (const StatePair& pair : find_state(index)) {
      for (const std::string& name : pair.carriers)
        hazards_[name] = "carries a state, whose small steps float16 would lose";
    }
  }

  // Returns the reason why the node must stay float32, if it must. Call it for the nodes in execution order.
  Reason why_float32(const Node& node) {
    if (Reason refusal = rules_->filter.refusal(node)) return refusal;
    if (rules_->float32_nodes.contains(node.name)) return rules_->float32_nodes.at(node.name);
    if (weight_layout(*index_, node)) ++weighted_seen_;
    if (rules_->early_stop && weighted_seen_ > *rules_->early_stop) return "after --early-stop";
    if (role_of(node) == Role::reads_shape) return std::nullopt;

    const auto signature = half_signature(node, index_->model().opset(), types_);
    std::vector<std::string> inputs;
    for (std::size_t at = 0; at < node.inputs.size(); ++at) {
      if (signature ? signature->inputs[at] : types_.is_float32(node.inputs[at])) inputs.push_back(node.inputs[at]);
    }
    follow_epsilons(node, inputs);
    if (!signature && !rules_->storage_only)
      return weight_layout(*index_, node) ? Reason("it has no float16 form") : std::nullopt;
    if (computes_exactly(node, inputs)) return "it computes sizes or positions";
    const bool reads_spectrum = has(node, Trait::fails_at_zero) && spectral_.contains(node.input(0));
    if (spectral_.contains(node.output(0)) || reads_spectrum) return std::string(spectrum_reason);
    if (never_ran(node)) {
      idle_nodes_.push_back(node.name);
      return "its branch never ran on the samples";
    }
    inputs.insert(inputs.end(), node.outputs.begin(), node.outputs.end());
    for (const std::string& name : inputs) {
      if (const Reason cause = why_wide(name)) return fmt::format("'{}' {}", name, *cause);
    }
    return std::nullopt;
  }

  [[nodiscard]] Reason why_wide(const std::string& name) const {
    if (!types_.is_float32(name)) return std::nullopt;
    if (masked_.contains(name)) return "may hold a mask beyond float16";
    if (guarded_.contains(name)) return "is kept from zero by a constant below float16's range";
    if (const auto hazard = hazards_.find(name); hazard != hazards_.end()) return hazard->second;
    const Extent extent = extent_of(name);
    if (extent.low > extent.high) return std::nullopt;
    const float largest = std::max(-extent.low, extent.high);
    // A mask of -10000 fits, and does not grow with the data.
    const bool is_fixed = index_->constant(name) || (holds_mask(extent.low, extent.high) && largest < largest_half / 2);
    if (largest > largest_half / (is_fixed ? 1 : headroom)) return fmt::format("reaches {:.3g}", largest);
    if (largest > 0 && largest < smallest_normal_half && !is_negligible(name))
      return fmt::format("is at most {:.3g}", largest);
    if (extent.low > 0 && extent.low < headroom * smallest_normal_half && divisors_.contains(name)) {
      return fmt::format("falls to {:.3g}, and must not vanish", extent.low);
    }
    const Node* producer = index_->producer(name, "Cast");
    if (producer && is_integer(types_[producer->input(0)]) && traits(types_[producer->input(0)]).bits > 16 &&
        largest > largest_exact_integer) {
      return "holds integers that float16 would round";
    }
    const auto is_periodic = [](const Use& use) { return has(*use.node, Trait::periodic); };
    if (largest > largest_phase && std::ranges::any_of(index_->uses(name), is_periodic)) return "is a large angle";
    return std::nullopt;
  }

  [[nodiscard]] const std::vector<std::string>& idle_nodes() const { return idle_nodes_; }
  [[nodiscard]] bool is_exact(const std::string& name) const { return exact_.contains(name); }

 private:
  [[nodiscard]] Extent extent_of(const std::string& name) const {
    if (const Tensor* constant = index_->float_constant(name)) return find_extent(constant->values<float>());
    const auto found = statistics_->tensors.find(name);
    return found == statistics_->tensors.end() ? Extent{} : found->second.extent;
  }

  // Whether a tiny constant is only a bias that training left near zero, and so may vanish in float16 without harm.
  [[nodiscard]] bool is_negligible(const std::string& name) const {
    return index_->constant(name) && index_->constant(name)->size() > 1 &&
           std::ranges::all_of(index_->uses(name), [](const Use& use) {
             return has(*use.node, Trait::adds) || (use.input == 2 && role_of(*use.node) != Role::recurrent);
           });
  }

  // Marks the divisors that a tiny epsilon keeps from zero, since the samples may never show the case that it guards.
  void follow_epsilons(const Node& node, const std::vector<std::string>& inputs) {
    const auto is_tiny = [&](const std::string& name) {
      const Extent extent = index_->constant(name) ? extent_of(name) : Extent{};
      return guarded_.contains(name) || (extent.low > 0 && extent.low < smallest_normal_half);
    };
    for (const std::string& output : node.outputs) {
      if (!node.is("Div") && divisors_.contains(output) && std::ranges::any_of(inputs, is_tiny))
        guarded_.insert(output);
    }
  }

  [[nodiscard]] bool computes_exactly(const Node& node, std::vector<std::string> inputs) const {
    const auto is_exact_float = [&](const std::string& name) { return types_.is_float32(name) && is_exact(name); };
    if (std::ranges::any_of(node.outputs, is_exact_float)) return true;
    if (has(node, Trait::takes_coordinates) && is_exact_float(node.input(1))) return true;
    std::erase_if(inputs, [&](const std::string& name) { return index_->constant(name) != nullptr; });
    return !inputs.empty() && role_of(node) != Role::weighted && std::ranges::all_of(inputs, is_exact_float);
  }

  [[nodiscard]] bool never_ran(const Node& node) const {
    const auto found = statistics_->tensors.find(node.output(0));
    return found != statistics_->tensors.end() && found->second.count == 0 &&
           &index_->graph_of(node) != &index_->model().graph;
  }

  const GraphIndex* index_;
  const Statistics* statistics_;
  const Float16Rules* rules_;
  ElementTypes types_;
  HashSet<std::string> exact_;
  HashSet<std::string> spectral_;
  HashSet<std::string> divisors_;
  HashSet<std::string> masked_;
  HashSet<std::string> guarded_;
  HashMap<std::string, std::string> hazards_;  // What the graph shows of a tensor, whatever the samples do.
  std::vector<std::string> idle_nodes_;
  std::size_t weighted_seen_ = 0;
};

std::vector<std::string> choose_io_tensors(const GraphIndex& index, const Float16Planner& planner, Plan& plan) {
  const Graph& graph = index.model().graph;
  std::vector<std::string> io_tensors;
  for (const auto* infos : {&graph.inputs, &graph.outputs}) {
    for (const auto& [name, type, rest] : *infos) {
      if (type.element != ElementType::float32) continue;
      Reason cause = planner.is_exact(name) ? "holds sizes or positions" : planner.why_wide(name);
      if (index.is_output(name) && !index.producer(name)) cause = "is only handed through";
      if (cause) {
        plan.warnings.push_back(fmt::format("--no-keep-io-types: '{}' stays float32, since it {}.", name, *cause));
      } else {
        io_tensors.push_back(name);
      }
    }
  }
  return io_tensors;
}

}  // namespace

void plan_float16(const GraphIndex& index, const Statistics& statistics, const Float16Rules& rules, Plan& plan) {
  Float16Planner planner(index, statistics, rules);
  Float16Plan& half = plan.lowerings.float16.emplace(Float16Plan{.storage_only = rules.storage_only});
  std::set<std::string> explained;
  for (const FloatNode& node : plan.float_nodes) explained.insert(node.name);

  for (const Node* node : all_nodes(index.model().graph)) {
    const Reason reason = planner.why_float32(*node);
    if (!reason) continue;
    half.float32_nodes.push_back(node->name);

    if (!explained.contains(node->name)) plan.float_nodes.push_back({.name = node->name, .reason = *reason});
  }
  if (const auto& idle = planner.idle_nodes(); !idle.empty())
    plan.warnings.push_back(
        fmt::format("A branch never ran on the samples, and stays float32: {}.", quoted_list(idle, 2)));
  if (!rules.keep_io_types) half.io_tensors = choose_io_tensors(index, planner, plan);
}

}  // namespace onnxquant
