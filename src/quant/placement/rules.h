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
  /// Whether a weight that no integer kernel reads is stored as a `FoldedWeight`, which costs no time in a run.
  bool folds_weights = false;
  /// Whether an embedding table has blocks of `weight` too, which only ONNX Runtime's own operator can look up.
  bool blocks_tables = false;
  /// Whether int8 weights with a reduced range get the whole one where limiting their pairs is enough; see
  /// weight_pairs.h.
  bool limits_pairs = false;
  /// Whether the node quantizes its own input, which the placement then leaves in float; see row_scales.h.
  bool scales_rows = false;

  /// Returns the format with 8-bit weights and a scale for each channel.
  [[nodiscard]] NodeFormat with_byte_weights() const {
    // Integer kernels need one bit less, so as not to saturate.
    return {.weight = make_format(ElementType::int8, /*symmetric=*/true, /*reduced=*/activation.has_value()),
            .table = table,
            .activation = activation,
            .per_channel = true,
            .folds_weights = true};
  }
  /// Returns the format of a node that computes in float, but keeps its weights small.
  [[nodiscard]] NodeFormat with_float_activations() const {
    NodeFormat changed = *this;
    changed.activation.reset();
    changed.folds_weights = true;
    // Only integer kernels saturate. Where a table keeps all 8 bits for that reason, so does this weight.
    if (weight.type == ElementType::int8 && table != weight)
      changed.weight = make_format(weight.type, weight.symmetric);
    return changed;
  }
  [[nodiscard]] NodeFormat with_row_scales() const {
    NodeFormat changed = *this;
    changed.activation.reset();
    changed.scales_rows = true;
    return changed;
  }
  /// Returns the format with 16-bit activations. It must have integer ones.
  [[nodiscard]] NodeFormat with_wide_activations() const {
    NodeFormat changed = *this;
    changed.activation =
        make_format(is_signed(activation->type) ? ElementType::int16 : ElementType::uint16, activation->symmetric);
    return changed;
  }
};

/// A search's decision to treat one node differently from the rest.
struct NodeOverride {
  std::optional<NodeFormat> format;  ///< It is empty if the node stays float, weights and all.
  /// If it is not empty, a weighted node is listed among the float nodes with this reason.
  std::string reason;
};

struct PlacementRules {
  NodeFormat format;
  std::map<std::string, NodeOverride> overrides;  ///< The nodes that do not have `format`, by name.
  /// Whether the graph's inputs and outputs are to be quantized for all their readers.
  bool integer_io = false;
  NodeFilter filter;
  /// If it is set, only this many of the weighted nodes that qualify are quantized, counted from the first.
  std::optional<std::size_t> early_stop;
  /// Whether a node with a non-finite weight stays float. Otherwise such a weight is an error.
  bool keep_going = false;

  /// Returns the node's format, or null if an override leaves it in float.
  [[nodiscard]] const NodeFormat* format_of(const Node& node) const {
    const auto found = overrides.find(node.name);
    if (found == overrides.end()) return &format;
    return found->second.format ? &*found->second.format : nullptr;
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
