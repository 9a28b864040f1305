#pragma once

#include <string>
#include <vector>

#include "quant/choose_nodes.h"
#include "quant/place.h"
#include "support/hash_map.h"

namespace onnxquant {

/// The part of a graph that runs in integers.
struct IntegerRegion {
  struct Member {
    const Node* node = nullptr;
    /// The inputs that it reads as integers, aside from a weighted node's weight and bias.
    std::vector<std::size_t> inputs;
  };

  /// In running order.
  std::vector<Member> members;
  /// The tensors that are quantized for all their readers.
  HashSet<std::string> results;
};

/// Whether a node without weights may read or write the tensor as integers.
inline bool is_fit(const std::string& tensor, const Choice& choice, const PlacementRules& rules) {
  return !rules.findings.unfit.contains(tensor) && !rules.findings.fragile.contains(tensor) &&
         !choice.exact.contains(tensor) && !choice.masked.contains(tensor);
}

// One for each `Spread`.

/// Also the other input of an Add behind a Conv, so that the runtime can fuse the two and keep the sum in integers.
IntegerRegion region_of_weighted_inputs(const GraphIndex& index, const Choice& choice, const PlacementRules& rules);

/// Grows from the outputs that weighted nodes write as integers, through what the target runs in integers, as far as
/// that leads to another weighted node. So a convolutional net stays in integers from its first Conv to its last, and
/// what decodes its result stays float; so do a transformer's residuals, which start at no Conv.
IntegerRegion region_between_weighted(const GraphIndex& index, const Choice& choice, const TargetTraits& target,
                                      const PlacementRules& rules);

/// Every standard operator on float32 values, but for those on masks, sizes and other unfit tensors.
IntegerRegion region_everywhere(const GraphIndex& index, const Choice& choice, const PlacementRules& rules);

}  // namespace onnxquant
