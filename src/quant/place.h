#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "graph/index.h"
#include "quant/node_filter.h"
#include "quant/placement.h"
#include "quant/target.h"
#include "support/log.h"

namespace onnxquant {

/// What calibration showed that placement must avoid.
struct Findings {
  /// Activations that no node may read as integers, each with the reason.
  std::map<std::string, std::string> unfit;
  /// Activations that one scale would harm. Only a weighted node, which has no choice, reads them as integers.
  std::set<std::string> fragile;
  /// The weighted nodes of subgraphs that no sample reached.
  std::set<std::string> idle_nodes;

  bool operator==(const Findings&) const = default;
};

struct PlacementRules {
  Format weight;
  /// For embedding tables and recurrent weights, which are only stored as codes.
  Format table;
  /// Empty where only weights are quantized.
  std::optional<Format> activation;
  bool per_channel = false;
  /// Weights have a scale for each run of this many along their inner axis; 0 for none.
  std::size_t block_size = 0;
  /// Whether the model's inputs and outputs are to be quantized for all their readers.
  bool integer_io = false;
  NodeFilter filter;
  /// How many of the weighted nodes that qualify are quantized, from the first on.
  std::optional<std::size_t> early_stop;
  /// Without it, a weight that is not finite is an error.
  bool keep_going = false;
  Findings findings;
};

/// Decides what is quantized.
Placement place(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules, Log& log);

}  // namespace onnxquant
