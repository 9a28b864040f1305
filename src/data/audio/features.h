#pragma once

#include <filesystem>

#include "model/tensor/tensor.h"

namespace onnxquant {

/// Describes how sound becomes a model's input, as a feature extractor of transformers does.
struct AudioFeatures {
  std::size_t rate = 16'000;
  std::size_t window = 480'000;  ///< The most values of one sample. A longer recording is cut.
  bool normalizes = false;       ///< Whether the sound gets a mean of 0 and a variance of 1.
  /// The number of bands in Whisper's log-mel spectrogram. If it is 0, the model takes the waveform itself.
  std::size_t mel_bands = 0;
  std::size_t frame = 400;
  std::size_t hop = 160;
};

/// Reads the settings of Whisper's or wav2vec2's feature extractor from a preprocessor_config.json or a
/// processor_config.json. Fails, with its name, on any other.
AudioFeatures read_audio_config(const std::filesystem::path& path);

/// Returns a float32 tensor without a batch axis: the waveform, or the (bands, frames) of a whole window. `sound` has
/// the rate of `features`.
Tensor extract_features(std::vector<float> sound, const AudioFeatures& features);

}  // namespace onnxquant
