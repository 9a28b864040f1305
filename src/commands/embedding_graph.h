#pragma once

#include "model/passes/decoder.h"
#include "runtime/sets/graph_roles.h"

namespace onnxquant {

/// Returns what --input would say to feed a graph that makes `inputs_embeds` as it is fed for plain text: all its
/// inputs but the ids are empty. For any other graph, it returns nothing.
std::vector<std::string> empty_inputs_of_embedding(const Signature& graph);

/// Looks among the `embedding_graphs_in` a folder for the one that turns token ids into the decoder's `embedded`
/// inputs, and lets the decoder run it. That graph's other inputs, such as the features of images, are fed empty.
/// Returns whether there is one.
bool connect_embedding_graph(Decoder& decoder, const std::filesystem::path& folder);

}  // namespace onnxquant
