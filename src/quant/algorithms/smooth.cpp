#include <numeric>
#include <set>

#include "model/ops/filters.h"
#include "model/ops/operators.h"
#include "quant/algorithms/balance.h"

namespace onnxquant {
namespace {

bool needs_mul(const ChannelGroup& group) { return group.ends.front().side == Rescaling::Side::inserted; }

// A Mul before a Conv is worth its time only if the Conv runs in integers, and does much work for each input value.
bool can_afford_mul(const GraphIndex& index, const SiteMap& sites, const Node& node) {
  constexpr std::size_t least_products = 512;
  if (has(node, Trait::matmul)) return true;
  const auto filters =
      has(node, Trait::convolution) && sites.at_input(node, 0) ? filters_of(index, node) : std::nullopt;
  return filters && index.producer(node.input(0)) && filters->outputs * filters->taps >= least_products;
}

}  // namespace

std::vector<ChannelGroup> groups_to_smooth(const BalanceContext& context, std::span<const ChannelGroup> groups) {
  const GraphIndex& index = *context.index;
  const SiteMap sites(*context.placement);
  std::vector<ChannelGroup> chosen;
  std::set<std::string> taken;
  for (const ChannelGroup& group : groups) {
    if (group.follows_norm) chosen.push_back(group);
    for (const auto& [name, map] : group.tensors) taken.insert(name);
  }
  std::map<std::pair<const Graph*, std::string>, std::size_t> positions;
  for (const Node* node : all_nodes(index.model().graph)) {
    const auto filters = can_afford_mul(index, sites, *node) ? filters_of(index, *node) : std::nullopt;
    const std::string& input = node->input(0);
    // If the input is already quantized where it is produced, a Mul after that would come too late to help.
    if (!filters || !sites.at_input(*node, 1) || sites.at_producer(input) || taken.contains(input)) continue;
    const bool is_tied = context.placement->quantizers[*sites.at_input(*node, 1)].is_tied;
    if (is_tied ? !sites.at_input(*node, 0) : index.uses(node->input(1)).size() > 1) continue;
    if (&index.graph_of(*node) != index.graph_of(input) || index.producer(input, "DequantizeLinear")) continue;
    ChannelMap map{.sizes = {static_cast<std::int64_t>(filters->inputs)},
                   .trailing_axes = filters->trailing_axes,
                   .channels = std::vector<std::size_t>(filters->inputs)};
    std::iota(map.channels.begin(), map.channels.end(), 0);
    const auto [position, is_new] = positions.try_emplace({&index.graph_of(*node), input}, chosen.size());
    if (is_new) chosen.push_back({.fixed = std::vector<bool>(filters->inputs), .tensors = {{input, map}}});
    chosen[position->second].ends.push_back({node, Rescaling::Side::inserted, std::move(map)});
    chosen[position->second].unties |= is_tied;
  }
  std::ranges::stable_partition(chosen, std::not_fn(&ChannelGroup::unties));
  std::ranges::stable_partition(chosen, std::not_fn(needs_mul));
  return chosen;
}

Rewrite smooth(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey) {
  // An inserted Mul takes time in every run, so it must gain more than a factor that is folded into a norm.
  constexpr double least_gain_db = 0.2;
  constexpr double least_gain_of_mul_db = 2;
  // A second copy of a tied table makes the model much larger, so it is only for a layer that outliers would ruin.
  constexpr double least_gain_of_copy_db = 8;
  const auto muls = std::ranges::find_if(groups, needs_mul);
  const auto copies = std::ranges::find_if(groups, &ChannelGroup::unties);
  Rewrite rewrite = balance(context, {groups.begin(), muls}, survey, least_gain_db);
  for (Rewrite more : {balance(context, {muls, copies}, survey, least_gain_of_mul_db),
                       balance(context, {copies, groups.end()}, survey, least_gain_of_copy_db)}) {
    std::ranges::move(more.rescalings, std::back_inserter(rewrite.rescalings));
    rewrite.tensors.merge(more.tensors);
    rewrite.groups += more.groups;
  }
  rewrite.method = "smooth";
  return rewrite;
}

}  // namespace onnxquant
