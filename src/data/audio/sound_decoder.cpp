#include "data/audio/sound_decoder.h"

#include <sndfile.h>

#include <algorithm>
#include <mutex>

#include "base/error.h"

namespace onnxquant {
namespace {

class SndfileDecoder : public SoundDecoder {
 public:
  explicit SndfileDecoder(const Buffer& bytes) : cursor_{bytes} {
    // The cause of a failure is kept in a global variable.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    SF_VIRTUAL_IO callbacks{[](void* self) -> sf_count_t { return static_cast<ByteCursor*>(self)->size(); },
                            [](sf_count_t offset, int whence, void* self) -> sf_count_t {
                              return static_cast<ByteCursor*>(self)->seek(offset, whence);
                            },
                            [](void* target, sf_count_t count, void* self) -> sf_count_t {
                              return static_cast<ByteCursor*>(self)->read(target, count);
                            },
                            nullptr, [](void* self) -> sf_count_t { return static_cast<ByteCursor*>(self)->position; }};
    handle_.reset(sf_open_virtual(&callbacks, SFM_READ, &info_, &cursor_));
    if (!handle_) fail("it is no WAV, FLAC, OGG or MP3 recording, or is damaged: {}", sf_strerror(nullptr));
    rate = static_cast<std::size_t>(info_.samplerate);
    channels = static_cast<std::size_t>(info_.channels);
    if (info_.frames != SF_COUNT_MAX) frames = static_cast<std::size_t>(info_.frames);
  }

  [[nodiscard]] unsigned container() const { return static_cast<unsigned>(info_.format) & SF_FORMAT_TYPEMASK; }

  bool seek(std::size_t frame) override {
    const auto start = static_cast<sf_count_t>(frame);
    return sf_seek(handle_.get(), 0, SEEK_CUR) == start || sf_seek(handle_.get(), start, SEEK_SET) == start;
  }

  std::size_t decode(std::span<float> values) override {
    const sf_count_t got =
        sf_readf_float(handle_.get(), values.data(), static_cast<sf_count_t>(values.size() / channels));
    if (sf_error(handle_.get()) != SF_ERR_NO_ERROR) fail("it is damaged: {}", sf_strerror(handle_.get()));
    return static_cast<std::size_t>(got);
  }

 private:
  ByteCursor cursor_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> handle_{nullptr, sf_close};
};

// Whether an Ogg file has a page that opens a stream after pages of sound, as joined files and recorded radio have.
bool is_chained(std::string_view ogg) {
  constexpr std::string_view any_page("OggS\0", 5);
  constexpr std::string_view opening_page("OggS\0\x02\0\0\0\0\0\0\0\0", 14);
  std::size_t at = 0;
  while (at != std::string_view::npos && ogg.substr(at).starts_with(opening_page)) at = ogg.find(any_page, at + 1);
  return ogg.find(opening_page, at) != std::string_view::npos;
}

}  // namespace

std::int64_t ByteCursor::seek(std::int64_t offset, int whence) {
  std::int64_t start = whence == SEEK_CUR ? position : 0;
  if (whence == SEEK_END) start = size();
  position = start + std::clamp(offset, -start, size() - start);
  return position;
}

std::int64_t ByteCursor::read(void* target, std::int64_t count) {
  count = std::clamp<std::int64_t>(count, 0, size() - position);
  std::copy_n(bytes.bytes().begin() + position, count, static_cast<std::byte*>(target));
  position += count;
  return count;
}

std::unique_ptr<SoundDecoder> open_sound(const Buffer& bytes) {
  auto decoder = std::make_unique<SndfileDecoder>(bytes);
  if (decoder->container() == SF_FORMAT_MPEG) return open_mp3(bytes);
  if (decoder->container() == SF_FORMAT_OGG && is_chained(bytes.text()))
    fail("it is a chain of several Ogg streams, of which only the first could be read. Convert it to FLAC.");
  return decoder;
}

}  // namespace onnxquant
