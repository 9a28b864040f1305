#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// Which channel each value of a tensor belongs to. The channels lie along one axis, or along several neighbouring
/// ones, as in the middle of a shuffle.
struct ChannelMap {
  Shape sizes;                        ///< Of those axes.
  std::size_t trailing_axes = 0;      ///< How many follow them.
  std::vector<std::size_t> channels;  ///< Row-major.
};

/// The maps of a node's outputs, where the node treats each channel of its first input by itself, and a channel that
/// is multiplied by a positive factor comes out multiplied by it. Empty for other nodes, and where that is not sure.
std::optional<std::vector<ChannelMap>> pass_channels(const GraphIndex& index, const Node& node,
                                                     const ChannelMap& input);

}  // namespace onnxquant
