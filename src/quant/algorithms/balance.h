#pragma once

#include "quant/algorithms/channel_groups.h"
#include "quant/plan/corrections.h"
#include "runtime/statistics/channels.h"

namespace onnxquant {

// Equalization and smoothing share this search for the factors by which a group's channels are rescaled.

struct BalanceContext {
  const GraphIndex* index = nullptr;
  const Placement* placement = nullptr;
  bool dynamic = false;     ///< Whether MatMul inputs are quantized at run time, which the placement does not show.
  double weight_noise = 1;  ///< The fraction of the weights' rounding noise that will remain, such as after GPTQ.
  std::size_t samples = 1;  ///< The number of samples in the survey.
  std::size_t threads = 1;
};

/// Adds to `tensors` those whose channels must be surveyed before `balance` can search `groups`.
void add_wanted_channels(const BalanceContext& context, std::span<const ChannelGroup> groups,
                         std::map<std::string, ChannelAxis>& tensors);

/// Tries several strengths for each group, and takes the one with the least rounding noise in its readers' outputs, as
/// estimated from step sizes and channel powers. A group that would gain less than `least_gain_db` is unchanged.
Rewrite balance(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey,
                double least_gain_db);

// Cross-layer equalization (Nagel et al., 2019), guided by activations as well as by weights. All channels of a tensor
// share one scale, so the channels between weighted nodes are rescaled to similar magnitudes.

std::vector<ChannelGroup> groups_to_equalize(std::span<const ChannelGroup> groups);

Rewrite equalize(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey);

// SmoothQuant (Xiao et al., 2023) scales down the few large channels of a MatMul's input, and scales up its weights.
// The factors are folded into the preceding norm if nothing else reads that, and otherwise go into a new Mul.

/// Returns the groups that smoothing can rescale. `groups` must be all of the model's channel groups.
std::vector<ChannelGroup> groups_to_smooth(const BalanceContext& context, std::span<const ChannelGroup> groups);

Rewrite smooth(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey);

}  // namespace onnxquant
