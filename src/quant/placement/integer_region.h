#pragma once

#include "quant/formats/quantizer.h"
#include "quant/placement/select_nodes.h"

namespace onnxquant {

/// The part of a graph that runs in integers of one format.
struct IntegerRegion {
  struct Member {
    const Node* node = nullptr;
    /// The inputs that it reads as integers, aside from a weighted node's weight and bias.
    std::vector<std::size_t> inputs;
  };

  /// The region's nodes, in execution order.
  std::vector<Member> members;
  /// The tensors that are quantized for all their readers.
  HashSet<std::string> results;
};

/// Says what the region of one activation format may hold. Nodes with another format count as float nodes here.
struct RegionScope {
  const GraphIndex* index = nullptr;
  const TargetTraits* target = nullptr;
  const PlacementRules* rules = nullptr;
  const Findings* findings = nullptr;
  const Selection* selection = nullptr;
  Format activation;

  [[nodiscard]] bool has_format(const Node& node) const {
    const NodeFormat* format = rules->format_of(node);
    return format && format->activation == activation;
  }
  /// Whether the node may run in integers.
  [[nodiscard]] bool admits(const Node& node) const { return has_format(node) && !rules->filter.refusal(node); }
  /// Whether the node must stay exactly as it is. One that is merely missing from --op-types may still be folded away.
  [[nodiscard]] bool excludes(const Node& node) const { return !has_format(node) || rules->filter.exclusion(node); }
  /// Whether a node without weights may read or write the tensor as integers.
  [[nodiscard]] bool is_fit(const std::string& tensor) const {
    return !findings->unfit.contains(tensor) && !findings->fragile.contains(tensor) &&
           !selection->exact.contains(tensor) && !selection->masked.contains(tensor);
  }
  /// Whether a selected node has an integer kernel for this format.
  [[nodiscard]] bool runs_in_integers(const SelectedNode& selected) const {
    return selected.needs != Needs::no_integer_kernel && has_format(*selected.node);
  }
};

// Each value of `Spread` has one of the following three functions.

/// Returns a region of only the weighted nodes' inputs, and the other input of an Add after a Conv. That lets the
/// runtime fuse the Conv and the Add, and keep the sum in integers.
IntegerRegion region_of_weighted_inputs(const RegionScope& scope);

/// Grows from the outputs that weighted nodes write as integers, through what the target runs in integers, as far as
/// that leads to another weighted node. So a convolutional net stays in integers from its first Conv to its last, and
/// what decodes its result stays float. A transformer's residuals stay float too, since they start at no Conv.
IntegerRegion region_between_weighted(const RegionScope& scope);

/// Returns a region of all standard operators on float32 values, except those on masks, sizes and other unfit tensors.
IntegerRegion region_everywhere(const RegionScope& scope);

/// Returns the quantizers of a region's activations.
///
/// The input and output of a node that moves or clamps values share a quantizer. So does a Concat's output with each
/// input that nothing else reads, which saves a second rounding. A quantizer's range spans only the tensors that some
/// node computes with: for Conv, Relu, MaxPool, Conv, that is the pool's output.
std::vector<Quantizer> share_scales(const GraphIndex& index, const IntegerRegion& region, const Format& format,
                                    const TargetTraits& target);

}  // namespace onnxquant
