#pragma once

#include <set>

#include "quant/formats/format.h"
#include "quant/placement/node_filter.h"

namespace onnxquant {

// These types are the inputs of placement, besides the model and the target.

struct NodeFormat {
  Format weight;
  /// The format of weights that no integer kernel reads, such as embedding tables and recurrent weights.
  Format table;
  /// The format of the activations. It is empty if only the weights are quantized.
  std::optional<Format> activation;
  bool per_channel = false;
  /// If it is not 0, weights have a scale for each block of this length along their inner axis.
  std::size_t block_size = 0;
};

struct PlacementRules {
  /// The format of every node, unless `node_formats` is set.
  NodeFormat format;
  /// A search sets this to give each node a format of its own, by name. A node that it leaves out stays float.
  std::optional<std::map<std::string, NodeFormat>> node_formats;
  /// Whether the graph's inputs and outputs are to be quantized for all their readers.
  bool integer_io = false;
  NodeFilter filter;
  /// If it is set, only this many of the weighted nodes that qualify are quantized, counted from the first.
  std::optional<std::size_t> early_stop;
  /// Whether a node with a non-finite weight stays float. Otherwise such a weight is an error.
  bool keep_going = false;

  /// Returns the node's format, or null if `node_formats` leaves it in float.
  [[nodiscard]] const NodeFormat* format_of(const Node& node) const {
    if (!node_formats) return &format;
    const auto found = node_formats->find(node.name);
    return found == node_formats->end() ? nullptr : &found->second;
  }
};

/// The problems that calibration has revealed, and that placement must avoid.
struct Findings {
  /// Activations that no node may read as integers, each with the reason.
  std::map<std::string, std::string> unfit;
  /// Activations that one scale would harm. Only a weighted node, which has no choice, reads them as integers.
  std::set<std::string> fragile;
  /// The weighted nodes of subgraphs that no sample reached.
  std::set<std::string> idle_nodes;

  bool operator==(const Findings&) const = default;
};

}  // namespace onnxquant
