#pragma once

#include "model/graph/editor.h"

namespace onnxquant {

/// Replaces a MatMul or a Gather by one for the matrix's `front` first outputs, and one for the `rest` after them.
/// Returns those two. They still name the whole matrix, so the caller must replace them in turn.
std::array<const Node*, 2> split_reader(Editor& editor, const Node& reader, std::size_t front, std::size_t rest);

}  // namespace onnxquant
