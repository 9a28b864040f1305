#include "data/audio/recording.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/limits.h"

namespace onnxquant {

// libsndfile reads the bytes through these callbacks.
struct Recording::File {
  static sf_count_t length(void* self) { return static_cast<sf_count_t>(static_cast<File*>(self)->bytes.size()); }
  static sf_count_t tell(void* self) { return static_cast<File*>(self)->position; }

  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t end = length(self);
    sf_count_t start = whence == SEEK_CUR ? tell(self) : 0;
    if (whence == SEEK_END) start = end;
    return static_cast<File*>(self)->position = std::clamp(offset, -start, end - start) + start;
  }

  static sf_count_t read(void* target, sf_count_t count, void* self) {
    count = std::clamp<sf_count_t>(count, 0, length(self) - tell(self));
    std::copy_n(static_cast<File*>(self)->bytes.bytes().begin() + tell(self), count, static_cast<std::byte*>(target));
    static_cast<File*>(self)->position += count;
    return count;
  }

  void open() {
    // The cause of a failure is kept in a global variable.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    SF_VIRTUAL_IO callbacks{length, seek, read, nullptr, tell};
    position = 0;
    info = {};
    handle.reset(sf_open_virtual(&callbacks, SFM_READ, &info, this));
    if (!handle) fail("it is no WAV, FLAC, OGG or MP3 recording, or is damaged: {}", sf_strerror(nullptr));
  }

  // Appends up to `count` frames to `sound`, or only skips them if that is null. Returns how many there were.
  std::size_t decode(std::size_t count, std::vector<float>* sound) const {
    constexpr std::size_t at_once = 4096;
    std::vector<float> block(at_once * static_cast<std::size_t>(info.channels));
    std::size_t done = 0;
    for (sf_count_t got = 1; got > 0 && done < count; done += static_cast<std::size_t>(got)) {
      got = sf_readf_float(handle.get(), block.data(), static_cast<sf_count_t>(std::min(at_once, count - done)));
      if (sf_error(handle.get()) != SF_ERR_NO_ERROR) fail("it is damaged: {}", sf_strerror(handle.get()));
      for (auto frame = block.begin(); sound && frame < block.begin() + (got * info.channels); frame += info.channels)
        sound->push_back(std::accumulate(frame, frame + info.channels, 0.0F) / static_cast<float>(info.channels));
    }
    return done;
  }

  Buffer bytes;
  sf_count_t position = 0;
  SF_INFO info{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> handle{nullptr, sf_close};
};

bool is_audio_file(const std::filesystem::path& path) {
  static constexpr std::array extensions{".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3"};
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

Recording::Recording(Buffer bytes) : file_(std::make_shared<File>(std::move(bytes))) {
  if (file_->bytes.size() == 0) fail("it is empty.");
  file_->open();
  rate_ = static_cast<std::size_t>(file_->info.samplerate);
  frames_ = static_cast<std::size_t>(file_->info.frames);
  if (rate_ < lowest_sampling_rate || rate_ > highest_sampling_rate) fail("it has a sampling rate of {} Hz.", rate_);
  // A file that was written as a stream does not say how long it is.
  if (file_->info.frames == SF_COUNT_MAX) {
    frames_ = file_->decode((most_recording_seconds + 1) * rate_, nullptr);
    file_->open();
  }
  if (frames_ == 0) fail("it is empty.");
  if (frames_ / rate_ > most_recording_seconds)
    fail("it is over the limit of {} hours.", most_recording_seconds / 3600);
}

std::vector<float> Recording::read(std::size_t first, std::size_t count) {
  const auto start = static_cast<sf_count_t>(first);
  if (sf_seek(file_->handle.get(), 0, SEEK_CUR) != start && sf_seek(file_->handle.get(), start, SEEK_SET) != start)
    fail("it is cut short.");
  std::vector<float> sound;
  // The length of an MP3 file may be an estimate.
  const bool is_mp3 = (static_cast<unsigned>(file_->info.format) & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG;
  if (file_->decode(count, &sound) < (is_mp3 ? (count + 1) / 2 : count)) fail("it is cut short.");
  if (!std::ranges::all_of(sound, [](float value) { return std::isfinite(value); })) fail("it holds NaN or infinity.");
  return sound;
}

std::vector<float> resample_sound(std::vector<float> sound, std::size_t from, std::size_t to) {
  if (from == to || sound.empty()) return sound;
  std::vector<float> result(((sound.size() * to) + from - 1) / from);
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  // soxr keeps tables that all calls share.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const soxr_error_t error =
          soxr_oneshot(static_cast<double>(from), static_cast<double>(to), 1, sound.data(), sound.size(), nullptr,
                       result.data(), result.size(), nullptr, nullptr, &quality, nullptr))
    fail("it cannot be resampled: {}.", error);
  return result;
}

}  // namespace onnxquant
