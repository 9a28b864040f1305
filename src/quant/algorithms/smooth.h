#pragma once

#include "quant/algorithms/balance.h"
#include "quant/plan/corrections.h"

namespace onnxquant {

// SmoothQuant (Xiao et al., 2023): the few large channels at the input of a product are made smaller, and its weights
// larger. The factors go into the norm before it where nothing else reads that, and otherwise into a new Mul.

/// `groups` are all of the model's.
std::vector<ChannelGroup> groups_to_smooth(const BalanceContext& context, std::span<const ChannelGroup> groups);

Rewrite smooth(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey);

}  // namespace onnxquant
