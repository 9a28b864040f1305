#pragma once

#include "quant/formats/quantizer.h"
#include "quant/placement/rules.h"
#include "search/tuner/regions.h"

namespace onnxquant {

/// Says how the nodes of a leaf are quantized. State files and reports store these letters.
enum class Treatment : char {
  none = '-',
  usual = 'q',    ///< The leaf has the format that the user asked for.
  wide = 'x',     ///< Its activations have 16 bits.
  weights = 'w',  ///< Only its weights are quantized.
  bytes = '8',    ///< Its weights have 8 bits, where the user asked for 4.
  nibbles = '4',  ///< Its weights have 4 bits in blocks, and its activations are float.
};

/// Returns the format that a treatment gives to a node. `treatment` must not be `none`.
NodeFormat format_for(Treatment treatment, NodeFormat usual);

/// A place in a leaf where values can be quantized. It is relative to the leaf, and so holds for each instance of its
/// pattern.
struct InsertionPoint {
  enum class Kind { weight, input, output };

  Kind kind = Kind::input;
  std::size_t node = 0;  ///< The index of a node in the leaf.
  std::size_t slot = 0;  ///< The index of an input or output of that node.

  auto operator<=>(const InsertionPoint&) const = default;
};

/// Returns the points at a leaf's weights, and at the float32 values that enter or leave it. Booleans, sizes and
/// indices get no point, whether they are integers or among the `exact` float tensors.
std::vector<InsertionPoint> insertion_points(const GraphIndex& index, const Leaf& leaf, const TensorSizes& sizes,
                                             const HashSet<std::string>& exact);

/// Returns the graph edge that a point stands for in one leaf.
Site site_of(const Leaf& leaf, const InsertionPoint& point);

/// The points that may be quantized, with their bit widths. Placement then uses those that the target gains from.
struct Scheme {
  Scheme(std::span<const InsertionPoint> all, Treatment treatment, const NodeFormat& usual);

  [[nodiscard]] std::string hash() const;

  std::map<InsertionPoint, unsigned> bits;
};

/// A string with one `Treatment` letter for each leaf.
using Assignment = std::string;

inline Assignment uniform(const RegionMap& map, Treatment treatment) {
  Assignment assignment(map.leaves.size(), static_cast<char>(treatment));
  return assignment;
}

/// Returns `assignment` with the treatment of `leaves` replaced.
Assignment with(Assignment assignment, std::span<const std::size_t> leaves, Treatment treatment);

/// Returns the overrides that give each node of a model the format of its leaf. A node in no leaf stays float.
std::map<std::string, NodeOverride> overrides_for(const Model& model, const RegionMap& map,
                                                  const Assignment& assignment, const NodeFormat& usual);

/// Returns the treatment that the Q/DQ nodes of another, normalized model give to a leaf. The leaf's weighted node is
/// found there by its name or by that of its output. Returns nothing if it is not found.
std::optional<Treatment> treatment_in(const GraphIndex& other, const Leaf& leaf, std::span<const InsertionPoint> points,
                                      const NodeFormat& usual);

}  // namespace onnxquant
