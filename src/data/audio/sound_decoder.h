#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/buffer.h"

namespace onnxquant {

/// An open sound file. Only `Recording` should use it.
class SoundDecoder {
 public:
  SoundDecoder() = default;
  SoundDecoder(const SoundDecoder&) = delete;
  SoundDecoder& operator=(const SoundDecoder&) = delete;
  virtual ~SoundDecoder() = default;

  /// Returns false if the file ends before that frame.
  virtual bool seek(std::size_t frame) = 0;
  /// Decodes frames, with the values of their channels side by side. Returns their number, which is 0 at the end.
  virtual std::size_t decode(std::span<float> values) = 0;

  std::size_t rate = 0;
  std::size_t channels = 0;
  std::optional<std::size_t> frames;  ///< A file that was written as a stream does not say how long it is.
};

/// Opens a WAV, FLAC, OGG or MP3 file, which is recognized by its content.
std::unique_ptr<SoundDecoder> open_sound(const Buffer& bytes);

std::unique_ptr<SoundDecoder> open_mp3(const Buffer& bytes);

/// The position of a library that reads a file in memory through callbacks.
struct ByteCursor {
  Buffer bytes;
  std::int64_t position = 0;

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(bytes.size()); }
  /// `whence` is as for lseek.
  std::int64_t seek(std::int64_t offset, int whence);
  std::int64_t read(void* target, std::int64_t count);
};

}  // namespace onnxquant
