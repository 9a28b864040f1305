#include "data/audio/audio_samples.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"
#include "data/audio/recording.h"
#include "data/conform.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// A model's first filters need about this much sound.
constexpr double shortest_seconds = 0.1;
// This is 80 dB below full scale, or three steps of 16-bit sound.
constexpr float faintest_peak = 1e-4F;

std::string skipping(const MediaFile& file, std::string_view where, const Error& error) {
  return fmt::format("Skipping the recording '{}'{}: {}", file.path.string(), where, error.what());
}

class AudioDataset : public Dataset {
 public:
  AudioDataset(AudioInput input, const AudioFeatures& features) : input_(std::move(input)), features_(features) {
    if (fixed_length() > 0) features_.window = fixed_length();
  }

  std::function<Feed()> fetch(std::size_t index) override {
    return [this, index] { return read(index); };
  }

  Feed read(std::size_t index) override {
    std::vector<float> heard = sound(index);
    const std::size_t length = heard.size();
    const Tensor extracted = extract_features(std::move(heard), features_);
    std::vector<double> values = to_doubles(extracted);
    Shape shape = extracted.shape();
    if (fixed_length() > 0) {
      values.resize(fixed_length());
      shape = {std::ssize(values)};
    }
    Feed feed{{input_.info.name, as_input(input_.info, shape, values)}};
    if (input_.mask) {
      const std::size_t step = features_.mel_bands > 0 ? features_.hop : 1;
      std::vector<double> mask((length + step - 1) / step, 1);
      mask.resize(static_cast<std::size_t>(shape.back()));
      feed[input_.mask->name] = as_input(*input_.mask, {shape.back()}, mask);
    }
    return feed;
  }

 protected:
  // Returns the sound of a sample, at the model's rate.
  [[nodiscard]] virtual std::vector<float> sound(std::size_t index) const = 0;
  [[nodiscard]] const AudioFeatures& features() const { return features_; }

 private:
  // Returns the length of waveform that the model insists on, or 0.
  [[nodiscard]] std::size_t fixed_length() const {
    const auto& dims = input_.info.type.shape;
    if (features_.mel_bands > 0 || !dims || dims->empty()) return 0;
    return static_cast<std::size_t>(std::max<std::int64_t>(dims->back().size, 0));
  }

  // Adds the leading axes that the input has. A fixed batch is filled with copies.
  static Tensor as_input(const ValueInfo& input, Shape shape, std::span<const double> values) {
    const std::vector<Dim> dims = input.type.shape.value_or(std::vector<Dim>(shape.size() + 1));
    while (shape.size() < dims.size())
      shape.insert(shape.begin(), std::max<std::int64_t>(dims[dims.size() - 1 - shape.size()].size, 1));
    if (!fits(shape, input)) {
      fail("the sound becomes {}, but '{}' takes {}. Name the model's own preprocessor with --model-id.",
           to_string(shape), input.name, to_string(dims));
    }
    std::vector<double> all;
    while (all.size() < element_count(shape)) all.insert(all.end(), values.begin(), values.end());
    return from_doubles(input.type.element, std::move(shape), all);
  }

  AudioInput input_;
  AudioFeatures features_;
};

class AudioFiles : public AudioDataset {
 public:
  AudioFiles(std::vector<MediaFile> files, AudioInput input, const AudioFeatures& features, Log& log)
      : AudioDataset(std::move(input), features), files_(std::move(files)) {
    for (const MediaFile& file : files_) {
      try {
        add_windows(file);
      } catch (const Error& error) {
        log.warn("{}", skipping(file, "", error));
        ++skipped_;
        if (files_.size() == 1) fail("{}: {}", file.path.string(), error.what());
      }
    }
    if (windows_.empty()) fail("none of the recordings is usable, such as '{}'.", files_.at(0).path.string());
  }

  [[nodiscard]] std::size_t size() const override { return windows_.size(); }
  [[nodiscard]] Provenance provenance() const override { return {.tally = {.passed_over = skipped_}}; }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return windows_[index].file->path.string() + windows_[index].place;
  }
  [[nodiscard]] std::vector<std::filesystem::path> files(std::size_t index) const override {
    return {windows_[index].file->path};
  }

  [[nodiscard]] std::optional<std::string> defect(std::size_t index) const override {
    const auto& [file, first, count, place] = windows_[index];
    try {
      const auto [low, high] = std::ranges::minmax(Recording(file->read()).read(first, count));
      if (high - low < 2 * faintest_peak) fail("it is silent.");
      return std::nullopt;
    } catch (const Error& error) {
      return skipping(*file, place, error);
    }
  }

 private:
  struct Window {
    const MediaFile* file = nullptr;
    std::size_t first = 0;  // This and the next count the file's own frames.
    std::size_t count = 0;
    std::string place;  // Says for messages where it starts, unless it is the whole recording.
  };

  void add_windows(const MediaFile& file) {
    const Recording recording(file.read());
    const std::size_t rate = recording.rate();
    const std::size_t length = std::max<std::size_t>(features().window * rate / features().rate, 1);
    const auto shortest = std::min(static_cast<std::size_t>(shortest_seconds * static_cast<double>(rate)), length);
    if (recording.frames() < shortest) fail("it is shorter than {} seconds.", shortest_seconds);
    for (std::size_t first = 0; first + shortest <= recording.frames(); first += length) {
      windows_.push_back({&file, first, std::min(length, recording.frames() - first),
                          recording.frames() > length ? fmt::format(" from second {}", first / rate) : ""});
    }
  }

  [[nodiscard]] std::vector<float> sound(std::size_t index) const override {
    const Window& window = windows_[index];
    Recording recording(window.file->read());
    return resample_sound(recording.read(window.first, window.count), recording.rate(), features().rate);
  }

  std::vector<MediaFile> files_;
  std::size_t skipped_ = 0;
  std::vector<Window> windows_;
};

class BuiltInSounds : public AudioDataset {
 public:
  BuiltInSounds(std::size_t count, std::uint64_t seed, AudioInput input, const AudioFeatures& features)
      : AudioDataset(std::move(input), features), count_(count), seed_(seed) {}

  [[nodiscard]] std::size_t size() const override { return count_; }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return fmt::format("built-in sound {}", index);
  }

 private:
  // Each syllable is a train of pulses or a hiss, which passes through one resonance and swells once.
  [[nodiscard]] std::vector<float> sound(std::size_t index) const override {
    constexpr double damping = 0.97;
    Random random(seed_, index + 1);
    const auto rate = static_cast<double>(features().rate);
    const auto period = static_cast<std::size_t>(rate / (90 + (140 * random.uniform())));
    std::vector<float> wave;
    for (const double seconds = 2 + (4 * random.uniform()); static_cast<double>(wave.size()) < seconds * rate;) {
      const auto length = static_cast<std::size_t>(rate * (0.1 + (0.2 * random.uniform())));
      const bool is_voiced = random.below(4) > 0;
      const double angle = 2 * std::numbers::pi * (300 + ((is_voiced ? 1500 : 3500) * random.uniform())) / rate;
      const double gain = random.below(5) > 0 ? 0.3 * random.uniform() * std::abs(std::sin(angle)) : 0;
      std::array<double, 2> state{};
      for (std::size_t at = 0; at < length; ++at) {
        const double push = is_voiced ? static_cast<double>(at % period == 0) : 0.05 * random.normal();
        state = {push + (2 * damping * std::cos(angle) * state[0]) - (damping * damping * state[1]), state[0]};
        const double swell = std::sin(std::numbers::pi * static_cast<double>(at) / static_cast<double>(length));
        wave.push_back(static_cast<float>((gain * swell * state[0]) + (1e-3 * random.normal())));
      }
    }
    wave.resize(std::min(wave.size(), features().window));
    return wave;
  }

  std::size_t count_;
  std::uint64_t seed_;
};

}  // namespace

bool is_named_like_audio(const ValueInfo& input) {
  return input.name == "input_values" || input.name == "input_features" || input.name == "audio_features";
}

std::optional<AudioInput> find_audio_input(std::span<const ValueInfo> inputs) {
  const auto is_real = [](const ValueInfo& input) { return is_floating(input.type.element); };
  auto found = std::ranges::find_if(inputs, is_named_like_audio);
  if (found == inputs.end() && std::ranges::count_if(inputs, is_real) == 1)
    found = std::ranges::find_if(inputs, is_real);
  if (found == inputs.end()) return std::nullopt;
  const auto mask = std::ranges::find(inputs, "attention_mask", &ValueInfo::name);
  return AudioInput{*found, mask == inputs.end() ? std::nullopt : std::optional(*mask)};
}

std::unique_ptr<Dataset> audio_samples(std::vector<MediaFile> files, AudioInput input, const AudioFeatures& features,
                                       Log& log) {
  return std::make_unique<AudioFiles>(std::move(files), std::move(input), features, log);
}

std::unique_ptr<Dataset> built_in_sounds(std::size_t count, std::uint64_t seed, AudioInput input,
                                         const AudioFeatures& features) {
  return std::make_unique<BuiltInSounds>(count, seed, std::move(input), features);
}

}  // namespace onnxquant
