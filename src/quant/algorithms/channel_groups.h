#pragma once

#include "model/passes/rescale_channels.h"
#include "quant/algorithms/channel_map.h"

namespace onnxquant {

/// Channels whose sizes can be changed without changing the model's outputs: some nodes write them, others read them,
/// and all on the way hands a factor on. Channels are numbered from 0 within the group.
struct ChannelGroup {
  struct End {
    const Node* node = nullptr;
    Rescaling::Side side = Rescaling::Side::input;
    ChannelMap map;
  };

  /// For each channel, whether something reads it that cannot undo a factor.
  std::vector<bool> fixed;
  /// In running order.
  std::vector<End> ends;
  std::map<std::string, ChannelMap> tensors;

  /// Whether a norm or a Mul writes its channels, and not only nodes with weights.
  bool follows_norm = false;
};

/// Those with a free channel and a reader.
std::vector<ChannelGroup> find_channel_groups(const GraphIndex& index);

}  // namespace onnxquant
