#pragma once

#include "base/json/json.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Per-channel factors, stored so that one byte holds each: factor = 2^(exponent / 8).
using Exponents = std::vector<std::int8_t>;
inline constexpr double exponents_per_octave = 8;

std::vector<float> factors_of(const Exponents& exponents);

/// One node's part in scaling the channels of some tensors. All the parts together leave the model's outputs unchanged.
struct Rescaling {
  enum class Side {
    input,    ///< The node's input is already multiplied by the factors, so its weight is divided by them.
    output,   ///< The node's constants are multiplied by the factors, and so its output is too.
    inserted  ///< A new Mul multiplies the node's input by the factors, and its weight is divided by them.
  };

  std::string node;
  Side side = Side::input;
  Exponents exponents;
  /// For the constant of an Add, a Sub or a Mul, this is the number of axes after the channel axis.
  std::size_t trailing_axes = 0;

  bool operator==(const Rescaling&) const = default;
};

/// Returns the name for the output of the Mul that is inserted after `tensor`.
inline std::string smoothed_name(const std::string& tensor) { return tensor + "_smoothed"; }

/// Applies the rescalings. Tensors keep their names. Fails on a rescaling that does not fit its node.
void rescale_channels(Model& model, std::span<const Rescaling> rescalings, std::size_t threads = 1);

Json rescalings_json(std::span<const Rescaling> rescalings);
std::vector<Rescaling> read_rescalings(const Json& json);

// A quantized model stores its rescalings as metadata, so that its tensors can be compared with the float model's.
void record_rescalings(Model& model, std::span<const Rescaling> rescalings);
std::vector<Rescaling> recorded_rescalings(const Model& model);

}  // namespace onnxquant
