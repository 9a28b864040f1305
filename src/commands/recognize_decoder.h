#pragma once

#include "commands/options/stage_options.h"

namespace onnxquant {

/// Returns how to feed the model, if it is a language model and its samples are text or are left to us. With tensors,
/// random inputs or fixed shapes, it is treated like any other model.
std::optional<Decoder> recognize_decoder(const Model& model, const Options& options, const DataOptions& data, Log& log);

}  // namespace onnxquant
