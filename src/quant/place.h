#pragma once

#include <map>
#include <optional>
#include <string>

#include "graph/index.h"
#include "quant/node_filter.h"
#include "quant/placement.h"
#include "quant/target.h"
#include "support/log.h"

namespace onnxquant {

struct PlacementRules {
  Format weight;
  Format activation;
  bool per_channel = false;
  NodeFilter filter;
  /// How many of the weighted nodes that qualify are quantized, from the first on.
  std::optional<std::size_t> early_stop;
  /// Without it, a weight that is not finite is an error.
  bool keep_going = false;
  /// Activations that calibration found unfit, each with the reason.
  std::map<std::string, std::string> unfit;
};

/// Decides what is quantized. Stricter rules never quantize an activation that laxer ones leave alone.
Placement place(const GraphIndex& index, const Target& target, const PlacementRules& rules, Log& log);

}  // namespace onnxquant
