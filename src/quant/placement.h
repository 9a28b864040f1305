#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/model.h"
#include "lowering/lowering.h"
#include "onnxquant/result.h"
#include "passes/rescale_channels.h"
#include "quant/format.h"
#include "support/hash_map.h"

// The decisions of a run, as data.
namespace onnxquant {

// The reasons that other code goes by.
inline constexpr const char* reason_of_weight = "weight";
inline constexpr const char* reason_of_early_stop = "after --early-stop";
inline constexpr const char* reason_of_idleness = "its branch never ran on the samples";

/// Where a tensor is quantized: for one input of one node, or, with no node, where it is defined and so for all
/// readers.
struct Site {
  std::string tensor;
  std::string node;
  std::size_t input = 0;

  auto operator<=>(const Site&) const = default;
};

/// One set of scales and zero points. Tensors that must share them are sites of one quantizer.
struct Quantizer {
  Format format;
  std::optional<std::size_t> axis;  ///< Of a weight with a scale for each channel.
  std::size_t block_size = 0;       ///< Where it is not 0, there is a scale for each block along `axis` instead.
  std::vector<Site> sites;
  std::string reason;
  bool enabled = true;
  /// The activations whose values its range must span. Empty for a constant, which is at hand.
  std::vector<std::string> observed;
  /// One, or one for each channel or block. Empty until `encode` fills them in, unless the target dictates them.
  std::vector<Encoding> encodings;

  /// For a weight that is not rounded to the nearest: how many codes away from that each of its values is, as int8.
  Tensor nudges;

  bool operator==(const Quantizer&) const = default;
};

/// Which edges get which format, and why.
struct Placement {
  std::vector<Quantizer> quantizers;
  /// The nodes whose bias is stored as int32 if their input and weight are quantized. Its scale is no decision:
  /// integer kernels take it to be the product of theirs.
  std::vector<std::string> integer_biases;
  std::vector<FloatNode> float_nodes;

  /// What calibration must measure.
  [[nodiscard]] std::vector<std::string> observed() const;
};

/// Which lowerings follow the Q/DQ nodes.
struct Finish {
  bool dynamic = false;
  bool integer_io = false;
  bool pad_channels = false;
  /// Whether patterns that ONNX Runtime would wrongly fuse are hidden from it.
  bool shields = true;
  /// Where GemmFloat8 is wanted: which of its operands are transposed.
  std::optional<std::size_t> gemm_float8;
  std::optional<Float16Plan> float16;
};

/// By node, what is added to the bias of each output channel.
using BiasShifts = std::map<std::string, std::vector<float>>;

/// A placement whose quantizers have their encodings.
struct Plan : Placement {
  Finish finish;
  /// What turns the prepared model into the one that the rest of the plan is for.
  std::vector<Rescaling> rescalings;
  BiasShifts bias_shifts;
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
