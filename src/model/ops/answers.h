#pragma once

#include "model/ops/readers.h"

// A model that ends in a Sigmoid, a Softmax or a Tanh can give answers that no sample has given, such as a wake word.

namespace onnxquant {

/// What the range of a tensor must hold besides the values that the samples have shown.
struct Room {
  Interval needed{0, 0};
  float above = 0;  ///< How far it must reach beyond the highest value that was seen.
};

/// Returns the room that the tensors right before and after such a last node need.
HashMap<std::string, Room> find_room_for_answers(const GraphIndex& index);

/// Finds the tensors that hold the probabilities of a Sigmoid or a Softmax, in all their values or in a part.
HashSet<std::string> find_probabilities(const GraphIndex& index);

}  // namespace onnxquant
