#pragma once

#include <filesystem>
#include <vector>

#include "base/buffer.h"

namespace onnxquant {

/// Whether the path has the extension of a supported audio format.
bool is_audio_file(const std::filesystem::path& path);

class SoundDecoder;

/// A WAV, FLAC, OGG or MP3 file, which is recognized by its content. A frame has one value for each channel.
class Recording {
 public:
  /// Fails on a file that is empty, or in no such format.
  explicit Recording(const Buffer& bytes);

  [[nodiscard]] std::size_t rate() const { return rate_; }
  [[nodiscard]] std::size_t frames() const { return frames_; }

  /// Decodes `count` frames from `first` on, as the mean of their channels. Fails if they are damaged or missing.
  std::vector<float> read(std::size_t first, std::size_t count);

 private:
  std::shared_ptr<SoundDecoder> decoder_;
  std::size_t rate_ = 0;
  std::size_t frames_ = 0;
};

/// Changes a sound's sampling rate, as librosa does by default.
std::vector<float> resample_sound(std::vector<float> sound, std::size_t from, std::size_t to);

}  // namespace onnxquant
