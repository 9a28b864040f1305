#pragma once

#include "base/log.h"
#include "data/audio/features.h"
#include "data/dataset.h"
#include "data/media_file.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Describes the graph input through which a model takes sound.
struct AudioInput {
  ValueInfo info;
  std::optional<ValueInfo> mask;  ///< The input that marks what is not padding, if there is one.
};

/// Whether an input has a name that transformers or onnxruntime-genai give to sound.
bool is_named_like_audio(const ValueInfo& input);

/// Finds the input with such a name, or else the only floating-point one.
std::optional<AudioInput> find_audio_input(std::span<const ValueInfo> inputs);

/// Makes a data set with a sample for each window of each recording. A file that cannot be opened gets a warning.
std::unique_ptr<Dataset> audio_samples(std::vector<MediaFile> files, AudioInput input, const AudioFeatures& features,
                                       Log& log);

/// Makes a data set of generated sounds, which have the pitch, the formants and the pauses of speech, but no words.
std::unique_ptr<Dataset> built_in_sounds(std::size_t count, std::uint64_t seed, AudioInput input,
                                         const AudioFeatures& features);

}  // namespace onnxquant
