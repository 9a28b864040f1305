#pragma once

#include "data/images/image_samples.h"
#include "data/sources/data_options.h"
#include "data/sources/modality.h"

namespace onnxquant {

/// Uses the image flags if any is set, and otherwise the config from --model-id or from the model's Hub repository.
Preprocessor choose_preprocessor(const DataOptions& options, const ImageInput& input, Log& log);

/// Opens the images or texts in `data`, or `built_in_count` built-in ones if `data` is empty, and preprocesses them.
/// Any graph input that they do not fill must be described by --input.
std::unique_ptr<Dataset> open_raw_data(Modality modality, const std::filesystem::path& data, std::size_t built_in_count,
                                       const Model& model, const DataOptions& options, Log& log);

/// Finds the files of --model-id, or else those that lie beside the model.
FileFinder files_beside(const DataOptions& options, Log& log);

/// Loads the tokenizer among those files. It is a usage error if there is none.
TextEncoder require_text_encoder(const DataOptions& options, Log& log);

}  // namespace onnxquant
