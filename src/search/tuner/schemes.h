#pragma once

#include "quant/formats/quantizer.h"
#include "quant/placement/rules.h"
#include "search/tuner/regions.h"

namespace onnxquant {

/// How the nodes of a leaf are quantized. The letters are those of stored states and of reports.
enum class Treatment : char {
  none = '-',
  usual = 'q',    ///< In the format that the user asked for.
  wide = 'x',     ///< With activations of 16 bits.
  weights = 'w',  ///< The weights alone.
};

/// For any treatment but `none`.
NodeFormat format_for(Treatment treatment, NodeFormat usual);

/// A place in a leaf where values can be quantized. It is relative to the leaf, and so holds for each instance of its
/// pattern.
struct InsertionPoint {
  enum class Kind { weight, input, output };

  Kind kind = Kind::input;
  std::size_t node = 0;  ///< Among the leaf's.
  std::size_t slot = 0;  ///< Among that node's inputs or outputs.

  auto operator<=>(const InsertionPoint&) const = default;
};

/// The weights, the float32 values that enter the leaf, and those that leave it. Booleans, sizes and indices are none,
/// be they integers or among the `exact` tensors.
std::vector<InsertionPoint> insertion_points(const GraphIndex& index, const Leaf& leaf, const TensorSizes& sizes,
                                             const HashSet<std::string>& exact);

/// The real edge in one instance.
Site resolve(const Leaf& leaf, const InsertionPoint& point);

/// The points that may be quantized, with their bits. Placement then takes those that the target gains from.
struct Scheme {
  Scheme(std::span<const InsertionPoint> all, Treatment treatment, const NodeFormat& usual);

  [[nodiscard]] std::string hash() const;

  std::map<InsertionPoint, unsigned> bits;
};

/// A treatment for each leaf, as its letter.
using Assignment = std::string;

inline Assignment uniform(const RegionMap& map, Treatment treatment) {
  Assignment assignment(map.leaves.size(), static_cast<char>(treatment));
  return assignment;
}

/// `assignment` with another treatment for some leaves.
Assignment with(Assignment assignment, std::span<const std::size_t> leaves, Treatment treatment);

/// The format of each node that the assignment quantizes.
std::map<std::string, NodeFormat> node_formats(const RegionMap& map, const Assignment& assignment,
                                               const NodeFormat& usual);

/// How the Q/DQ nodes of another, normalized model treat a leaf. Its nodes are found by their names, or by those of
/// their outputs; empty where it has no such node.
std::optional<Treatment> treatment_in(const GraphIndex& other, const Leaf& leaf, std::span<const InsertionPoint> points,
                                      const NodeFormat& usual);

}  // namespace onnxquant
