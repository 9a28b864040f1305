#pragma once

#include "model/passes/rescale_channels.h"
#include "quant/algorithms/channel_map.h"

namespace onnxquant {

/// A set of channels that can be rescaled without changing the model's outputs. Some nodes write them, others read
/// them, and every node in between passes a factor through. Channels are numbered from 0 within the group.
struct ChannelGroup {
  struct End {
    const Node* node = nullptr;
    Rescaling::Side side = Rescaling::Side::input;
    ChannelMap map;
  };

  /// For each channel, whether it must keep its size because one of its readers cannot undo a factor.
  std::vector<bool> fixed;
  /// The nodes that write or read the channels, in execution order.
  std::vector<End> ends;
  std::map<std::string, ChannelMap> tensors;

  /// Whether a norm or a Mul writes its channels, and not only nodes with weights.
  bool follows_norm = false;
  /// Whether a reader shares its weight with a table, and so would need a copy of its own.
  bool unties = false;
};

/// Returns the channel groups that have at least one reader, and at least one channel that is not fixed.
std::vector<ChannelGroup> find_channel_groups(const GraphIndex& index);

}  // namespace onnxquant
