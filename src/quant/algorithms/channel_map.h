#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// Which channel each value of a tensor belongs to. The channels lie along one axis, or along several neighbouring
/// ones, as in the middle of a channel shuffle.
struct ChannelMap {
  Shape sizes;                        ///< The lengths of the channel axes.
  std::size_t trailing_axes = 0;      ///< The number of axes after them.
  std::vector<std::size_t> channels;  ///< The channel at each position along those axes, in row-major order.
};

/// Returns the maps of a node's outputs, if it treats each channel of its first input separately, and a positive factor
/// on an input channel comes out as the same factor. Returns nothing for other nodes, or if that is not certain.
std::optional<std::vector<ChannelMap>> pass_channels(const GraphIndex& index, const Node& node,
                                                     const ChannelMap& input);

}  // namespace onnxquant
