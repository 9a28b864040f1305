#pragma once

#include <map>

#include "quant/place.h"

namespace onnxquant {

/// How a node is quantized, where not all are alike.
enum class Treatment : char {
  none = '-',
  usual = 'q',    ///< As the rules say.
  wide = 'x',     ///< With activations of 16 bits.
  weights = 'w',  ///< Its weights alone.
};

/// By node. One that is left out is not quantized.
using Treatments = std::map<std::string, Treatment>;

/// Places the nodes of each treatment by the ordinary rules, as if the others were excluded.
Placement place_mixed(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules,
                      const Treatments& treatments, Log& log);

}  // namespace onnxquant
