#pragma once

#include "quant/algorithms/channel_groups.h"
#include "quant/plan/corrections.h"
#include "runtime/statistics/channels.h"

namespace onnxquant {

// What equalization and smoothing share: the search for the factors of a group's channels.

struct BalanceContext {
  const GraphIndex* index = nullptr;
  const Placement* placement = nullptr;
  bool dynamic = false;     ///< Whether the inputs of products are rounded although the placement does not say so.
  double weight_noise = 1;  ///< The share of the weights' rounding error that will be left.
  std::size_t samples = 1;  ///< In the survey.
  std::size_t threads = 1;
};

/// What the survey for `balance` must cover.
void add_wanted_channels(const BalanceContext& context, std::span<const ChannelGroup> groups,
                         std::map<std::string, ChannelAxis>& tensors);

/// Tries several strengths for each group, and takes the one with the least rounding noise in its readers' outputs,
/// as estimated from steps and channel powers. A group that would gain less than `least_gain_db` stays as it is.
Rewrite balance(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey,
                double least_gain_db);

// Cross-layer equalization (Nagel et al., 2019), led by activations as well as by weights: the channels between nodes
// with weights are brought to similar sizes, since all of a tensor's channels share one scale.

std::vector<ChannelGroup> groups_to_equalize(std::span<const ChannelGroup> groups);

Rewrite equalize(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey);

// SmoothQuant (Xiao et al., 2023): the few large channels at the input of a product are made smaller, and its weights
// larger. The factors go into the norm before it where nothing else reads that, and otherwise into a new Mul.

/// `groups` are all of the model's.
std::vector<ChannelGroup> groups_to_smooth(const BalanceContext& context, std::span<const ChannelGroup> groups);

Rewrite smooth(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey);

}  // namespace onnxquant
