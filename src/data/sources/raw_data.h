#pragma once

#include "data/audio/audio_samples.h"
#include "data/images/image_samples.h"
#include "data/sources/data_options.h"
#include "data/sources/modality.h"

namespace onnxquant {

struct ChosenPreprocessor : Preprocessor {
  /// What has stated it. It is empty if nothing has, and the defaults of the image flags are only a guess.
  std::string source;
};

/// Goes by --scale, --mean and --std, or else by the config of --model-id or beside the model, or else by the model's
/// metadata. --bgr and --resize change only their own part.
ChosenPreprocessor choose_preprocessor(const DataOptions& options, const Model& model, const ImageInput& input,
                                       Log& log);

/// Whether --data holds images for which nothing states the preprocessing. It reads none of them.
bool lacks_preprocessing(const Model& model, const DataOptions& options);

/// Reads the feature extractor's config from the files beside the model. It is a usage error if there is none.
AudioFeatures choose_audio_features(const DataOptions& options, const AudioInput& input, Log& log);

/// Returns the Hub id or the folder that the user has named, and whose configs therefore apply, or an empty string.
std::string place_of_preprocessor(const DataOptions& options);

/// Images, texts or recordings that are still to be preprocessed.
struct RawData {
  Modality modality = Modality::images;
  std::filesystem::path path;  ///< If it is empty, built-in ones are made.
  /// The number of built-in ones, or about how many rows of Parquet are read. If it is empty, all are.
  std::optional<std::size_t> count;
};

/// Opens and preprocesses them. Any graph input that they do not fill must be described by --input.
std::unique_ptr<Dataset> open_raw_data(const RawData& data, const Model& model, const DataOptions& options, Log& log);

/// Finds the files of --model-id, or else those that lie beside the model.
FileFinder files_beside(const DataOptions& options, Log& log);

/// Loads the tokenizer among those files. It is a usage error if there is none.
TextEncoder require_text_encoder(const DataOptions& options, Log& log);

}  // namespace onnxquant
