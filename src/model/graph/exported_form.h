#pragma once

#include <optional>

#include "model/graph/model.h"

namespace onnxquant {

/// ONNX Runtime's search operators find the inputs and outputs of their subgraphs by name. Where normalization has to
/// rename one, it appends this mark and a number.
inline constexpr std::string_view scoped_name_mark = "__scoped";

/// Returns a normalized model as runtimes and files must get it: with those names, and with its inputs that have
/// defaults. Returns nullopt for a model that is in that form already, as nearly all are.
std::optional<Model> exported_form(const Model& model);

}  // namespace onnxquant
