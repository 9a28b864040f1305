#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// The part of the main graph that computes `outputs` from `inputs`, with the weights and local functions that it
/// uses. An empty list stands for the model's own. A new input or output has only the type that the model declares.
/// An unknown name, and an input that is needed but not listed, are wrong calls.
Model extract(const Model& model, std::span<const std::string> inputs, std::span<const std::string> outputs);

/// Models of about `nodes` nodes that, run in turn, compute what `model` does. Tensors keep their names. Where one
/// passes between pieces, it is an output of the first and an input of the others, and may lack a type there.
/// An operator stays with its Q/DQ nodes. Empty where the nodes are not sorted.
std::vector<Model> cut_into_pieces(const Model& model, std::size_t nodes);

}  // namespace onnxquant
