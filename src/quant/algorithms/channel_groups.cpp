#include "quant/algorithms/channel_groups.h"

#include <algorithm>
#include <numeric>

#include "base/disjoint_sets.h"
#include "model/ops/filters.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using Side = Rescaling::Side;

// Follows channels forwards from the nodes that write them.
class Tracer {
 public:
  explicit Tracer(const GraphIndex& index) : index_(&index), tied_(find_tied_weights(index)) {
    for (const Node* node : all_nodes(index.model().graph)) {
      const std::vector<std::size_t> undone = trace(*node);
      for (std::size_t input = 0; input < node->inputs.size(); ++input) {
        if (std::ranges::count(undone, input) == 0 && role_of(*node) != Role::reads_shape) fix(node->input(input));
      }
    }
    for (const auto& [name, map] : maps_) {
      if (index.is_output(name)) fix(name);
    }
  }

  std::vector<ChannelGroup> groups() && {
    DisjointSets together = same_;
    for (const auto& [name, map] : maps_) {
      for (const std::size_t channel : map.channels) together.unite(map.channels.front(), channel);
    }
    std::vector<ChannelGroup> found;
    HashMap<std::size_t, std::size_t> positions;
    HashMap<std::size_t, std::size_t> numbers;
    const auto renumber = [&](ChannelMap& map) -> ChannelGroup& {
      const auto [position, is_new] = positions.try_emplace(together.find(map.channels.front()), found.size());
      ChannelGroup& group = is_new ? found.emplace_back() : found[position->second];
      for (std::size_t& channel : map.channels) {
        channel = numbers.try_emplace(same_.find(channel), group.fixed.size()).first->second;
        group.fixed.resize(std::max(group.fixed.size(), channel + 1));
      }
      return group;
    };
    for (ChannelGroup::End& end : ends_) {
      ChannelGroup& group = renumber(end.map);
      group.follows_norm |= end.side == Side::output && (is_norm(*end.node) || has(*end.node, Trait::multiplies));
      group.ends.push_back(std::move(end));
    }
    for (auto& [name, map] : maps_) {
      ChannelGroup& group = renumber(map);
      group.tensors[name] = std::move(map);
    }
    for (const std::size_t channel : fixed_)
      found[positions.at(together.find(channel))].fixed[numbers.at(same_.find(channel))] = true;
    std::erase_if(found, [](const ChannelGroup& group) {
      return std::ranges::count(group.fixed, false) == 0 ||
             std::ranges::count(group.ends, Side::input, &ChannelGroup::End::side) == 0;
    });
    return found;
  }

 private:
  // The indices of a node's inputs whose factors it undoes or passes through.
  using Inputs = std::vector<std::size_t>;

  [[nodiscard]] const ChannelMap* map_of(const std::string& name) const {
    const auto found = maps_.find(name);
    return found == maps_.end() ? nullptr : &found->second;
  }

  void fix(const std::string& name) {
    if (const ChannelMap* map = map_of(name)) fixed_.insert(fixed_.end(), map->channels.begin(), map->channels.end());
  }

  ChannelMap fresh(std::size_t count, std::size_t trailing_axes) {
    ChannelMap map{.sizes = {static_cast<std::int64_t>(count)}, .trailing_axes = trailing_axes};
    while (map.channels.size() < count) map.channels.push_back(same_.add());
    return map;
  }

  void write(const Node& node, const ChannelMap& map) {
    ends_.push_back({&node, Side::output, maps_[node.output(0)] = map});
  }

  Inputs trace(const Node& node) {
    if (const auto filters = filters_of(*index_, node)) return trace_weighted(node, *filters);
    if (is_norm(node)) return trace_norm(node);
    const ChannelFlow flow = operator_of(node).channels;
    if (flow == ChannelFlow::concat) return trace_concat(node);
    if (flow == ChannelFlow::sum) return trace_sum(node);
    if (flow == ChannelFlow::scale) return trace_scale(node);
    const ChannelMap* input = map_of(node.input(0));
    const auto outputs = input ? pass_channels(*index_, node, *input) : std::nullopt;
    for (std::size_t at = 0; outputs && at < outputs->size(); ++at) {
      if (!node.output(at).empty()) maps_[node.output(at)] = (*outputs)[at];
    }
    return outputs ? Inputs{0} : Inputs{};
  }

  // A weight that several nodes share is skipped, because rescaling it would need a copy for each of them.
  Inputs trace_weighted(const Node& node, const Filters& filters) {
    if (index_->uses(node.input(1)).size() > 1 || tied_.contains(node.input(1)) || !all_finite(*filters.weight))
      return {};
    const ChannelMap* input = map_of(node.input(0));
    const bool undoes = input && input->sizes.size() == 1 && input->trailing_axes == filters.trailing_axes &&
                        input->channels.size() == filters.all_inputs();
    if (undoes) ends_.push_back({&node, Side::input, *input});
    if (node.input(2).empty() || index_->float_constant(node.input(2)))
      write(node, fresh(filters.all_outputs(), filters.trailing_axes));
    return undoes ? Inputs{0} : Inputs{};
  }

  Inputs trace_norm(const Node& node) {
    const Tensor* scale = index_->float_constant(node.input(1));
    const Tensor* bias = node.input(2).empty() ? scale : index_->float_constant(node.input(2));
    const auto rank = index_->rank(node.input(0));
    const bool is_last = has(node, Trait::scales_last_axis);
    if (scale && bias && scale->rank() == 1 && scale->size() > 1 && bias->shape() == scale->shape() &&
        (is_last || rank >= 2U))
      write(node, fresh(scale->size(), is_last ? 0 : *rank - 2));
    return {};
  }

  Inputs unite(const Node& node) {
    const ChannelMap* first = map_of(node.input(0));
    const auto is_alike = [&](const std::string& name) {
      return map_of(name) && map_of(name)->sizes == first->sizes && map_of(name)->trailing_axes == first->trailing_axes;
    };
    if (!first || !std::ranges::all_of(node.inputs, is_alike)) return {};
    for (const std::string& name : node.inputs) {
      for (std::size_t at = 0; at < first->channels.size(); ++at)
        same_.unite(first->channels[at], map_of(name)->channels[at]);
    }
    maps_[node.output(0)] = *first;
    return all_inputs(node);
  }

  static Inputs all_inputs(const Node& node) {
    Inputs inputs(node.inputs.size());
    std::iota(inputs.begin(), inputs.end(), 0);
    return inputs;
  }

  Inputs trace_sum(const Node& node) {
    for (std::size_t input = 0; input < 2 && !node.is("Sum"); ++input) {
      const ChannelMap* map = map_of(node.input(input));
      const Tensor* constant = index_->float_constant(node.input(1 - input));
      if (!map || !constant || map->sizes.size() != 1 || constant->rank() <= map->trailing_axes) continue;
      if (constant->shape()[constant->rank() - 1 - map->trailing_axes] != map->sizes[0] || !all_finite(*constant))
        continue;
      write(node, *map);
      return {input};
    }
    return unite(node);
  }

  // A Mul by a per-channel constant starts new channels, as the weight of a norm that is built of basic operators does.
  Inputs trace_scale(const Node& node) {
    const std::size_t operands = has(node, Trait::multiplies) ? 2 : 1;
    for (std::size_t input = 0; input < operands; ++input) {
      const ChannelMap* map = map_of(node.input(input));
      const Tensor* constant = index_->float_constant(node.input(1 - input));
      if (operands == 2 && constant && constant->size() > 1 &&
          constant->size() == static_cast<std::size_t>(constant->shape()[0]) && !index_->constant(node.input(input))) {
        write(node, fresh(constant->size(), constant->rank() - 1));
        return {};
      }
      // A single channel may be broadcast to many by the other operand.
      if (!map || map->channels.size() == 1 ||
          (input == 0 && operands == 2 && map_of(node.input(1)) && !index_->sole_consumer(node.input(0))))
        continue;
      maps_[node.output(0)] = *map;
      return {input};
    }
    return {};
  }

  Inputs trace_concat(const Node& node) {
    const auto known =
        std::ranges::find_if(node.inputs, [&](const std::string& name) { return map_of(name) != nullptr; });
    const auto rank = index_->rank(node.output(0));
    if (known == node.inputs.end() || !rank) return {};
    const std::int64_t given = node.integer("axis", 0);
    const auto axis = static_cast<std::size_t>(given < 0 ? given + static_cast<std::int64_t>(*rank) : given);
    const std::size_t trailing_axes = *rank - 1 - axis;
    const ChannelMap& first = *map_of(*known);
    if (trailing_axes < first.trailing_axes || trailing_axes >= first.trailing_axes + first.sizes.size())
      return unite(node);

    ChannelMap whole{.trailing_axes = trailing_axes};
    Inputs carried;
    std::vector<std::size_t> strangers;
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      const ChannelMap* map = map_of(node.input(input));
      const auto& shape = index_->type(node.input(input)).shape;
      const bool fits = map && map->sizes.size() == 1 && map->trailing_axes == trailing_axes;
      if (!fits && (!shape || shape->size() != *rank || !(*shape)[axis].is_fixed())) return {};
      const std::vector<std::size_t> part =
          fits ? map->channels : fresh(static_cast<std::size_t>((*shape)[axis].size), trailing_axes).channels;
      whole.channels.insert(whole.channels.end(), part.begin(), part.end());
      if (!fits) strangers.insert(strangers.end(), part.begin(), part.end());
      if (fits) carried.push_back(input);
    }
    whole.sizes = {std::ssize(whole.channels)};
    fixed_.insert(fixed_.end(), strangers.begin(), strangers.end());
    maps_[node.output(0)] = std::move(whole);
    return carried;
  }

  const GraphIndex* index_;
  HashMap<std::string, std::string> tied_;
  DisjointSets same_;
  std::vector<std::size_t> fixed_;
  std::vector<ChannelGroup::End> ends_;
  std::map<std::string, ChannelMap> maps_;
};

}  // namespace

std::vector<ChannelGroup> find_channel_groups(const GraphIndex& index) { return Tracer(index).groups(); }

}  // namespace onnxquant
