#pragma once

#include <set>

#include "model/graph/model.h"

// A voice rounds a predicted duration for each sound. The least error may round one the other way, which shifts all the
// rest of the waveform and gives it other noise, although nobody could hear it. So to compare two models, each sample
// also holds the float model's values before rounding, and a model whose own are close to them takes those.

namespace onnxquant {

/// Ends the name of the input that holds the values for the rounding node with this result.
inline constexpr std::string_view replay_suffix = "/onnxquant_replayed";

/// Returns a model with such an input for each of `sizes` that its main graph computes.
Model with_replayed_sizes(Model model, const std::set<std::string>& sizes);

/// Returns the part of a model that computes those inputs, as float32 outputs of the same names.
Model sizes_to_replay(Model model, const std::set<std::string>& sizes);

}  // namespace onnxquant
