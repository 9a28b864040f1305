#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// Extracts the part of the main graph that computes `outputs` from `inputs`, with the weights and local functions that
/// it uses. An empty list means the model's own inputs or outputs. New ones get only the type that the model declares.
/// An unknown name, or an input that is needed but not listed, is a usage error.
Model extract(const Model& model, std::span<const std::string> inputs, std::span<const std::string> outputs);

/// Returns the number of nodes in the main graph, or in a branch of an If if that has more.
std::size_t largest_graph(const Graph& graph);
std::size_t largest_branch(const Node& node);

/// Splits `model` into models of about `nodes` nodes that compute the same when run in turn. Tensors keep their names.
/// One that crosses pieces is an output of its producer's piece and an input of the others, and may lack a type there.
/// An operator stays with its Q/DQ nodes, and an If with a longer branch ends a piece of its own.
/// Returns no pieces if the nodes are not sorted.
std::vector<Model> cut_into_pieces(const Model& model, std::size_t nodes);

}  // namespace onnxquant
