#pragma once

#include "base/hash_map.h"
#include "model/graph/index.h"
#include "onnxquant/result.h"
#include "quant/formats/quantizer.h"

namespace onnxquant {

/// Records which tensors get which format, and why.
struct Placement {
  std::vector<Quantizer> quantizers;
  /// The nodes whose bias is stored as int32 if their input and weight are quantized. Such a bias has no quantizer,
  /// because integer kernels take its scale to be the input's times the weight's.
  std::vector<std::string> integer_biases;
  /// The nodes that compute in float, and read their quantized weights as a `FoldedWeight`.
  std::vector<std::string> folded_weights;
  /// The nodes that quantize their own input at run time; see row_scales.h.
  std::vector<std::string> row_scaled;
  std::vector<FloatNode> float_nodes;
  /// These are shown to the user only if this placement is the one that is used.
  std::vector<std::string> warnings;

  /// Returns the tensors that calibration must measure.
  [[nodiscard]] std::vector<std::string> observed() const;
};

/// Finds the enabled quantizer of a site, and returns its index in `Placement::quantizers`.
class SiteMap {
 public:
  /// Fails if two quantizers claim the same site.
  explicit SiteMap(const Placement& placement);

  [[nodiscard]] std::optional<std::size_t> at_producer(const std::string& tensor) const {
    return find({.tensor = tensor});
  }
  [[nodiscard]] std::optional<std::size_t> at_input(const Node& node, std::size_t input) const {
    return find({.tensor = node.input(input), .node = node.name, .input = input});
  }
  /// Returns the last quantizer that a value passes through on its way into the node.
  [[nodiscard]] std::optional<std::size_t> reaching(const Node& node, std::size_t input) const {
    const auto own = at_input(node, input);
    return own ? own : at_producer(node.input(input));
  }

 private:
  [[nodiscard]] std::optional<std::size_t> find(const Site& site) const;

  HashMap<std::tuple<std::string, std::string, std::size_t>, std::size_t> quantizers_;
};

/// Returns, for each quantizer of activations, the nodes that make it necessary: those that write or read its tensors
/// as integers. It goes away once all of them compute in float. The list for a quantizer of weights is empty.
std::vector<std::vector<const Node*>> integer_users(const GraphIndex& index, const Placement& placement);

}  // namespace onnxquant
