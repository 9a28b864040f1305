#pragma once

#include "commands/options/stage_options.h"

// Finds out what kind of model a graph is, and what its samples are worth.

namespace onnxquant {

/// Returns how to feed the model, if it is a language model and its samples are text or are left to us. With tensors,
/// random inputs or fixed shapes, it is treated like any other model.
std::optional<Decoder> recognize_decoder(const Model& model, const Options& options, const DataOptions& data, Log& log);

/// Says what `data` is worth to a model, which is given as it was loaded.
Facts::Samples kind_of_samples(const Model& model, const Arguments& arguments, const DataOptions& data);

/// Finds out all that the defaults for a single graph depend on.
Facts gather_facts(const Model& model, const Arguments& arguments, const DataOptions& data, Log& log);

}  // namespace onnxquant
