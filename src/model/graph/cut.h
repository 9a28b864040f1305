#pragma once

#include <vector>

#include "model/graph/model.h"

namespace onnxquant {

/// Models of about `nodes` nodes that, run in turn, compute what `model` does. Tensors keep their names. Where one
/// passes between pieces, it is an output of the first and an input of the others, and may lack a type there.
/// An operator stays with its Q/DQ nodes. Empty where the nodes are not sorted.
std::vector<Model> cut_into_pieces(const Model& model, std::size_t nodes);

}  // namespace onnxquant
