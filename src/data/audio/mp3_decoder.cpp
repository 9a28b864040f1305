// libsndfile stops at the length that an MP3 file's first frame states or suggests. That is wrong for a file that was
// written to a pipe or joined from several, so its own decoder, mpg123, is asked to count the frames.

#include <mpg123.h>

#include "base/error.h"
#include "data/audio/sound_decoder.h"

namespace onnxquant {
namespace {

class Mp3Decoder : public SoundDecoder {
 public:
  explicit Mp3Decoder(const Buffer& bytes) : cursor_{bytes} {
    if (!handle_) fail("the MP3 decoder cannot start.");
    require(mpg123_param(handle_.get(), MPG123_ADD_FLAGS, MPG123_QUIET | MPG123_FORCE_FLOAT, 0));
    require(mpg123_replace_reader_handle(
        handle_.get(),
        [](void* self, void* target, std::size_t count) -> mpg123_ssize_t {
          return static_cast<ByteCursor*>(self)->read(target, static_cast<std::int64_t>(count));
        },
        [](void* self, off_t offset, int whence) -> off_t {
          return static_cast<ByteCursor*>(self)->seek(offset, whence);
        },
        nullptr));
    require(mpg123_open_handle(handle_.get(), &cursor_));
    long first_rate = 0;
    int first_channels = 0;
    require(mpg123_getformat(handle_.get(), &first_rate, &first_channels, nullptr));
    // Later parts of the file are converted to the form of the first.
    require(mpg123_format_none(handle_.get()));
    require(mpg123_format(handle_.get(), first_rate, first_channels, MPG123_ENC_FLOAT_32));
    require(mpg123_scan(handle_.get()));
    rate = static_cast<std::size_t>(first_rate);
    channels = static_cast<std::size_t>(first_channels);
    frames = static_cast<std::size_t>(std::max<off_t>(mpg123_length(handle_.get()), 0));
  }

  bool seek(std::size_t frame) override {
    const auto start = static_cast<off_t>(frame);
    return mpg123_seek(handle_.get(), start, SEEK_SET) == start;
  }

  std::size_t decode(std::span<float> values) override {
    std::size_t bytes = 0;
    int status = MPG123_NEW_FORMAT;
    while (status == MPG123_NEW_FORMAT && bytes == 0)
      status = mpg123_read(handle_.get(), values.data(), values.size_bytes(), &bytes);
    if (status != MPG123_DONE && status != MPG123_NEW_FORMAT) require(status);
    return bytes / sizeof(float) / channels;
  }

 private:
  void require(int status) const {
    if (status != MPG123_OK) fail("it is damaged: {}", mpg123_strerror(handle_.get()));
  }

  ByteCursor cursor_;
  std::unique_ptr<mpg123_handle, decltype(&mpg123_delete)> handle_{mpg123_new(nullptr, nullptr), mpg123_delete};
};

}  // namespace

std::unique_ptr<SoundDecoder> open_mp3(const Buffer& bytes) { return std::make_unique<Mp3Decoder>(bytes); }

}  // namespace onnxquant
