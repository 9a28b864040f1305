#pragma once

#include "model/graph/model.h"

// A graph input that also has an initializer has a default, which a caller may override, as with a LoRA adapter. It is
// neither a constant nor an input that every sample must hold. So in a normalized model, a node without inputs stands
// for it, and no pass needs to know of it.

namespace onnxquant {

inline constexpr std::string_view default_input_domain = "onnxquant.input";

inline bool is_default_input(const Node& node) { return node.domain == default_input_domain; }

/// Replaces the initializers that `declared` lists as inputs by such nodes. It leaves them constants if they are the
/// model's true weights, which some exporters list too. `declared` are the inputs of the model as it was loaded.
void hide_default_inputs(Model& model, std::span<const ValueInfo> declared);

/// Makes them inputs with initializers again.
void restore_default_inputs(Model& model);

/// Makes them constants.
void freeze_default_inputs(Model& model);

/// Returns the inputs that such nodes stand for.
std::vector<ValueInfo> default_inputs(const Model& model);

}  // namespace onnxquant
