#pragma once

#include <span>

#include "model/graph/model.h"

namespace onnxquant {

/// The part of the main graph that computes `outputs` from `inputs`, with the weights and local functions that it
/// uses. An empty list stands for the model's own. A new input or output has only the type that the model declares.
/// An unknown name, and an input that is needed but not listed, are wrong calls.
Model extract(const Model& model, std::span<const std::string> inputs, std::span<const std::string> outputs);

}  // namespace onnxquant
