#include "data/audio/recording.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/limits.h"
#include "data/audio/sound_decoder.h"

namespace onnxquant {
namespace {

// Appends up to `count` frames to `sound`, or only skips them if that is null. Returns how many there were.
std::size_t decode_frames(SoundDecoder& decoder, std::size_t count, std::vector<float>* sound) {
  constexpr std::size_t at_once = 4096;
  const std::size_t channels = decoder.channels;
  std::vector<float> block(at_once * channels);
  std::size_t done = 0;
  for (std::size_t got = 1; got > 0 && done < count; done += got) {
    got = decoder.decode(std::span(block).first(std::min(at_once, count - done) * channels));
    for (std::size_t at = 0; sound && at < got; ++at) {
      const auto frame = std::span(block).subspan(at * channels, channels);
      sound->push_back(std::accumulate(frame.begin(), frame.end(), 0.0F) / static_cast<float>(channels));
    }
  }
  return done;
}

}  // namespace

bool is_audio_file(const std::filesystem::path& path) {
  static constexpr std::array extensions{".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3"};
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

Recording::Recording(const Buffer& bytes) {
  if (bytes.size() == 0) fail("it is empty.");
  decoder_ = open_sound(bytes);
  rate_ = decoder_->rate;
  if (rate_ < lowest_sampling_rate || rate_ > highest_sampling_rate) fail("it has a sampling rate of {} Hz.", rate_);
  const std::optional<std::size_t> stated = decoder_->frames;
  frames_ = stated ? *stated : decode_frames(*open_sound(bytes), (most_recording_seconds + 1) * rate_, nullptr);
  if (frames_ == 0) fail("it is empty.");
  if (frames_ / rate_ > most_recording_seconds)
    fail("it is over the limit of {} hours.", most_recording_seconds / 3600);
}

std::vector<float> Recording::read(std::size_t first, std::size_t count) {
  std::vector<float> sound;
  if (!decoder_->seek(first) || decode_frames(*decoder_, count, &sound) < count) fail("it is cut short.");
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
