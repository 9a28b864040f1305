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
  bool follows_values = false;  ///< Whether the values of a graph input bear on its values.
  /// The results of the nodes that round a learned value to one of its sizes, such as the durations of a voice.
  std::set<std::string> rounded_sizes;
  bool has_probabilities = false;  ///< Whether it holds results of a Sigmoid or a Softmax.
  bool are_logits = false;         ///< Whether its name says so.
  std::string fed_back_as;         ///< The input that takes it in the next step, if it is the state of a stream.
};

/// Returns the traits of each output of a normalized model.
std::vector<OutputTraits> output_traits(const Model& model);

/// Whether the model raises frames to a waveform, as a voice, a vocoder or an audio codec does. Its transposed
/// convolutions then stretch a single axis many times over.
bool generates_waveform(const Model& model);

/// Returns the `rounded_sizes` of all outputs.
std::set<std::string> rounded_sizes(const Model& model);

}  // namespace onnxquant
