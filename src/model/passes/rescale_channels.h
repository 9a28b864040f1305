#pragma once

#include <nlohmann/json_fwd.hpp>

#include "model/graph/model.h"

namespace onnxquant {

/// The factor of each channel is 2^(exponent / 8), so that one byte holds it.
using Exponents = std::vector<std::int8_t>;
inline constexpr double exponents_per_octave = 8;

std::vector<float> factors_of(const Exponents& exponents);

/// One node's part in giving the channels of some tensors other sizes. All parts together leave the model's outputs
/// as they were.
struct Rescaling {
  enum class Side {
    input,    ///< Its input arrives multiplied, and its weight is divided.
    output,   ///< Its constants are multiplied, and so its output.
    inserted  ///< A new Mul multiplies its input, and its weight is divided.
  };

  std::string node;
  Side side = Side::input;
  Exponents exponents;
  /// For the constant of an Add, a Sub or a Mul: the axes that follow the channels.
  std::size_t trailing_axes = 0;

  bool operator==(const Rescaling&) const = default;
};

/// The result of the Mul that is inserted behind `tensor`.
inline std::string smoothed_name(const std::string& tensor) { return tensor + "_smoothed"; }

/// Tensors keep their names. Fails on a rescaling that does not fit its node.
void rescale_channels(Model& model, std::span<const Rescaling> rescalings);

nlohmann::ordered_json rescalings_json(std::span<const Rescaling> rescalings);
std::vector<Rescaling> read_rescalings(const nlohmann::ordered_json& json);

// A quantized model carries its rescalings in its metadata, so that its tensors can be held against the float model's.
void record_rescalings(Model& model, std::span<const Rescaling> rescalings);
std::vector<Rescaling> recorded_rescalings(const Model& model);

}  // namespace onnxquant
