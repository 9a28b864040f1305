#pragma once

#include "model/graph/editor.h"
#include "quant/formats/block_weight.h"

namespace onnxquant {

/// Stores a weight's scales in this shape, in its `stored_scale_type`. Returns their name in their own type.
std::string store_scales(Editor& editor, const Graph& graph, const std::string& stem, const BlockWeight& weight,
                         const Shape& shape);

/// Returns the scales that have this name, if they are stored in one of those forms.
std::optional<Tensor> read_scales(const GraphIndex& index, const std::string& name);

}  // namespace onnxquant
