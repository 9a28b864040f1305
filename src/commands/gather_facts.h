#pragma once

#include "commands/options/arguments.h"
#include "data/sources/data_options.h"

namespace onnxquant {

/// Says what `data` is worth to a model, which is given as it was loaded.
Facts::Samples kind_of_samples(const Model& model, const Options& options, const DataOptions& data);

/// Finds out all that the defaults for a single graph depend on.
Facts gather_facts(const Model& model, const Arguments& arguments, const DataOptions& data, Log& log);

}  // namespace onnxquant
