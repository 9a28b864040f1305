#include "data/audio/features.h"

#include <unsupported/Eigen/FFT>

#include <numbers>
#include <numeric>

#include "base/json/json_file.h"

namespace onnxquant {
namespace {

// Slaney's mel scale is linear up to 1 kHz, which is 15 mel, and logarithmic from there.
constexpr double knee_hertz = 1000;
constexpr double knee_mel = 15;
double mels_per_log() { return 27 / std::log(6.4); }

double hertz_of(double mel) {
  return mel < knee_mel ? mel * knee_hertz / knee_mel : knee_hertz * std::exp((mel - knee_mel) / mels_per_log());
}

// Returns a row of weights for each band: triangles of equal area, which end at 8 kHz whatever the sampling rate.
Eigen::MatrixXd mel_filters(const AudioFeatures& features, Eigen::Index bins) {
  const auto bands = static_cast<Eigen::Index>(features.mel_bands);
  const double step = (knee_mel + (std::log(8) * mels_per_log())) / static_cast<double>(bands + 1);
  const auto corner = [&](Eigen::Index at) { return hertz_of(step * static_cast<double>(at)); };
  return Eigen::MatrixXd::NullaryExpr(bands, bins, [&](Eigen::Index band, Eigen::Index bin) {
    const double hertz =
        static_cast<double>(bin) * std::floor(static_cast<double>(features.rate) / 2) / static_cast<double>(bins - 1);
    const double low = corner(band);
    const double peak = corner(band + 1);
    const double high = corner(band + 2);
    return std::max(std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak)), 0.0) * 2 / (high - low);
  });
}

// Frames are centred on their position, and see the sound mirrored at both ends.
std::vector<float> log_mel_spectrogram(std::span<const float> sound, const AudioFeatures& features) {
  const std::size_t frames = sound.size() / features.hop;
  const auto bins = static_cast<Eigen::Index>((features.frame / 2) + 1);
  const Eigen::MatrixXd filters = mel_filters(features, bins);
  std::vector<double> hann(features.frame);
  for (double at = 0; double& weight : hann)
    weight = (1 - std::cos(2 * std::numbers::pi * at++ / static_cast<double>(features.frame))) / 2;

  Eigen::FFT<double> fft;
  std::vector<double> piece(features.frame);
  Eigen::VectorXcd spectrum(features.frame);
  std::vector<float> levels(features.mel_bands * frames);
  for (std::size_t frame = 0; frame < frames; ++frame) {
    for (std::size_t at = 0; at < piece.size(); ++at) {
      const std::size_t shifted = (frame * features.hop) + at;
      const std::size_t place = std::max(shifted, piece.size() / 2) - std::min(shifted, piece.size() / 2);
      piece[at] = hann[at] * sound[std::min(place, (2 * (sound.size() - 1)) - place)];
    }
    fft.fwd(spectrum.data(), piece.data(), spectrum.size());
    const Eigen::VectorXd powers = filters * spectrum.head(bins).cwiseAbs2();
    for (std::size_t at = frame; const double power : powers)
      levels[std::exchange(at, at + frames)] = static_cast<float>(std::log10(std::max(power, 1e-10)));
  }
  // Whisper keeps the top 80 dB, and scales them to about -1 to 1.
  const float floor = std::ranges::max(levels) - 8;
  for (float& level : levels) level = (std::max(level, floor) + 4) / 4;
  return levels;
}

void standardize(std::vector<float>& sound) {
  const auto count = static_cast<double>(sound.size());
  const double mean = std::accumulate(sound.begin(), sound.end(), 0.0) / count;
  double squares = 0;
  for (const float value : sound) squares += std::pow(value - mean, 2);
  const double deviation = std::sqrt((squares / count) + 1e-7);
  for (float& value : sound) value = static_cast<float>((value - mean) / deviation);
}

std::size_t setting(const Json& config, const char* key, std::size_t fallback, std::size_t lowest,
                    std::size_t highest) {
  const Json value = config.value(key, Json(fallback));
  if (!value.is_number() || value < lowest || value > highest)
    fail("'{}' is {:.40}, and must be a number from {} to {}.", key, value.dump(), lowest, highest);
  return value.get<std::size_t>();
}

AudioFeatures features_of(const Json& config) {
  // Old files name no class, and only wav2vec2's are that old.
  const std::string name = config.value("feature_extractor_type", config.value("image_processor_type", "Wav2Vec2"));
  const bool is_whisper = name.starts_with("Whisper");
  if (!is_whisper && name != "Wav2Vec2" && name != "Wav2Vec2FeatureExtractor") {
    fail(
        "the feature extractor {:.60} is not supported; those of Whisper and wav2vec2 are. Compute the features "
        "elsewhere, and pass the tensors with --data.",
        name);
  }
  AudioFeatures features{.rate = setting(config, "sampling_rate", 16'000, lowest_sampling_rate, 192'000),
                         .normalizes = config.value("do_normalize", !is_whisper)};
  features.window = features.rate * setting(config, "chunk_length", 30, 1, 120);
  if (!is_whisper) return features;
  features.mel_bands = setting(config, "feature_size", 80, 1, 512);
  features.frame = setting(config, "n_fft", 400, 16, std::min<std::size_t>(features.window, 8192));
  features.hop = setting(config, "hop_length", 160, 16, features.window);
  return features;
}

}  // namespace

AudioFeatures read_audio_config(const std::filesystem::path& path) {
  const Json file = read_json(path);
  return with_context(path.string(), [&] {
    try {
      if (!file.is_object()) fail("is not a JSON object.");
      return features_of(file.value("feature_extractor", file.value("audio_processor", file)));
    } catch (const Json::exception& error) {
      fail("{}.", explain(error));
    }
  });
}

Tensor extract_features(std::vector<float> sound, const AudioFeatures& features) {
  if (features.normalizes) standardize(sound);
  if (features.mel_bands == 0) return Tensor::vector(std::move(sound));
  sound.resize(features.window);
  std::vector<float> levels = log_mel_spectrogram(sound, features);
  const auto bands = static_cast<std::int64_t>(features.mel_bands);
  const Shape shape{bands, std::ssize(levels) / bands};
  return Tensor::of(shape, std::move(levels));
}

}  // namespace onnxquant
