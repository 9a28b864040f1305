#pragma once

#include "base/hash_map.h"
#include "model/graph/model.h"
#include "onnxquant/result.h"
#include "quant/formats/quantizer.h"

namespace onnxquant {

/// Which tensors get which format, and why.
struct Placement {
  std::vector<Quantizer> quantizers;
  /// The nodes whose bias is stored as int32 if their input and weight are quantized. Such a bias has no quantizer,
  /// because integer kernels take its scale to be the input's times the weight's.
  std::vector<std::string> integer_biases;
  std::vector<FloatNode> float_nodes;
  /// For the user, if this placement is the one that is used.
  std::vector<std::string> warnings;

  /// The tensors that calibration must measure.
  [[nodiscard]] std::vector<std::string> observed() const;
};

/// Finds the enabled quantizer of a site, as its position in the placement.
class SiteMap {
 public:
  /// Fails where two quantizers claim one site.
  explicit SiteMap(const Placement& placement);

  [[nodiscard]] std::optional<std::size_t> at_producer(const std::string& tensor) const {
    return find({.tensor = tensor});
  }
  [[nodiscard]] std::optional<std::size_t> at_input(const Node& node, std::size_t input) const {
    return find({.tensor = node.input(input), .node = node.name, .input = input});
  }
  /// The last quantizer that a value passes on its way into the node.
  [[nodiscard]] std::optional<std::size_t> reaching(const Node& node, std::size_t input) const {
    const auto own = at_input(node, input);
    return own ? own : at_producer(node.input(input));
  }

 private:
  [[nodiscard]] std::optional<std::size_t> find(const Site& site) const;

  HashMap<std::tuple<std::string, std::string, std::size_t>, std::size_t> quantizers_;
};

}  // namespace onnxquant
