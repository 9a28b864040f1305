#pragma once

#include <filesystem>

#include "data/images/preprocess.h"

namespace onnxquant {

/// Reads a preprocessor_config.json of the transformers library, with the defaults of the class that it names.
/// A class or a step that is not known is an error that names it.
Preprocessor read_preprocessor_config(const std::filesystem::path& path);

}  // namespace onnxquant
