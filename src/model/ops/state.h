#pragma once

#include "model/graph/index.h"

// Finds the state of a streaming model: outputs that the application feeds back as inputs in the next step.

namespace onnxquant {

struct StatePair {
  std::string input;
  std::string output;
  /// The tensors by which the input reaches the output without passing an activation, as in a running average. A step
  /// may change them by less than 8 bits can show.
  std::vector<std::string> carriers;
};

/// Pairs inputs and outputs of one type and shape whose names correspond, between which the graph carries values, or
/// else whose input is named like a state.
std::vector<StatePair> find_state(const GraphIndex& index);

/// Returns the tensors that take an LSTM's cell state into and out of the model. It has no bound, and grows in a
/// stream.
HashSet<std::string> find_cell_states(const GraphIndex& index);

}  // namespace onnxquant
