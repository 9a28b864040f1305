#pragma once

#include "quant/algorithms/balance.h"

namespace onnxquant {

// Cross-layer equalization (Nagel et al., 2019), led by activations as well as by weights: the channels between nodes
// with weights are brought to similar sizes, since all of a tensor's channels share one scale.

std::vector<ChannelGroup> groups_to_equalize(std::span<const ChannelGroup> groups);

Rewrite equalize(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey);

}  // namespace onnxquant
