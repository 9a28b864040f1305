#pragma once

#include "model/passes/decoder.h"

namespace onnxquant {

/// Looks among the float graphs of an export folder for the one that turns token ids into the decoder's `embedded`
/// inputs, and lets the decoder run it. That graph's other inputs, such as the features of images, are fed empty.
/// Returns whether there is one.
bool connect_embedding_graph(Decoder& decoder, const std::filesystem::path& folder);

}  // namespace onnxquant
