#pragma once

#include <set>

#include "model/graph/model.h"

namespace onnxquant {

/// The facts about a graph output that decide how two models' values of it are compared.
struct OutputTraits {
  /// Whether it is computed from a node with weights, and so must have values for a check to mean anything.
  bool follows_weights = false;
  /// Whether its size depends on the values of the inputs, and not only on their shapes.
  bool has_predicted_size = false;
  /// Whether it is computed from a list that is sorted by scores, as those of TopK and NonMaxSuppression are.
  bool is_ranked = false;
  /// The lengths of those lists, where the model fixes them.
  std::set<std::int64_t> list_lengths;
};

/// Returns the traits of each output of a normalized model.
std::vector<OutputTraits> output_traits(const Model& model);

}  // namespace onnxquant
