#include <fmt/format.h>

#include "base/json/json_file.h"
#include "data/audio/features.h"
#include "data/audio/recording.h"
#include "data/tensors/npy.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "helpers/sounds.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

class Audio : public testing::Test {
 protected:
  Audio() {
    folder.save("in/model.onnx",
                parse_model(R"(g (float[batch, length] input_values) => (float[batch, frames, 4] logits) {
        axis = Constant<value_ints=[1]>()  x = Unsqueeze(input_values, axis)  h = Conv<strides=[3200]>(x, w)
        logits = Transpose<perm=[0,2,1]>(h) })",
                            {{"w", {4, 1, 400}}}));
    folder.write("in/preprocessor_config.json",
                 R"({"feature_extractor_type": "Wav2Vec2FeatureExtractor", "do_normalize": false})");
  }

  std::vector<std::vector<float>> samples_of(const std::string& data) {
    std::filesystem::remove_all(folder / "out");
    finished = folder.quantize("sample -m in/model.onnx -o out --data " + data);
    std::vector<std::vector<float>> samples;
    for (const std::string& file : folder.files()) {
      if (file.starts_with("out/")) samples.push_back(to_floats(open_npz(folder / file).at("input_values").read_all()));
    }
    return samples;
  }

  Folder folder;
  Folder::Finished finished;
};

TEST_F(Audio, EachFormatRateAndChannelCountGivesTheSameSound) {
  const std::vector<float> expected = tone(440, 0.5);
  for (const auto& [name, rate] : std::map<std::string, std::size_t>{
           {"a.WAV", 8000}, {"b.flac", 44'100}, {"c.ogg", 48'000}, {"d.mp3", 22'050}, {"e.wav", 16'000}}) {
    std::vector<float> stereo;
    for (const float value : tone(440, 0.5, rate)) stereo.insert(stereo.end(), {1.5F * value, 0.5F * value});
    write_sound(folder, name, stereo, rate, 2);
    const auto samples = samples_of(name);
    ASSERT_THAT(samples, ElementsAre(SizeIs(8000))) << name << finished.err;
    const auto middle = [](const std::vector<float>& all) { return std::vector(all.begin() + 2000, all.end() - 2000); };
    const bool is_lossy = name == "c.ogg" || name == "d.mp3";
    EXPECT_THAT(middle(samples[0]), testing::Pointwise(testing::FloatNear(is_lossy ? 0.05F : 1e-3F), middle(expected)))
        << name;
  }
}

TEST_F(Audio, ALongRecordingIsCutIntoWindows) {
  write_sound(folder, "long.wav", tone(440, 65, 8000), 8000);
  EXPECT_THAT(samples_of("long.wav"), ElementsAre(SizeIs(480'000), SizeIs(480'000), SizeIs(80'000)));
}

TEST_F(Audio, ABrokenSilentOrEmptyRecordingIsNamed) {
  write_sound(folder, "sounds/good.flac", tone(440, 3));
  write_sound(folder, "sounds/silent.wav", std::vector<float>(8000));
  write_sound(folder, "sounds/no_frames.wav", {});
  folder.write("sounds/empty.mp3", "");
  folder.write("sounds/text.ogg", "This is no sound.");
  const std::string whole = folder.read("sounds/good.flac");
  folder.write("sounds/cut.flac", whole.substr(0, whole.size() / 2));
  EXPECT_THAT(samples_of("sounds"), SizeIs(1));
  for (const char* part : {"silent.wav': it is silent", "no_frames.wav': it is empty", "empty.mp3': it is empty",
                           "text.ogg': it is no WAV", "cut.flac': it is "})
    EXPECT_THAT(finished.err, HasSubstr(part));
  for (const std::string name : {"silent.wav", "empty.mp3"}) {
    EXPECT_THAT(samples_of("sounds/" + name), IsEmpty());
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr(name));
  }
}

TEST_F(Audio, AnUnknownExtractorIsRefusedByName) {
  write_sound(folder, "a.wav", tone(440, 1));
  folder.write("in/preprocessor_config.json", R"({"feature_extractor_type": "OddFeatureExtractor"})");
  EXPECT_THAT(samples_of("a.wav"), IsEmpty());
  EXPECT_THAT(finished.err, HasSubstr("OddFeatureExtractor"));
}

TEST_F(Audio, ACtcModelIsScoredByItsWords) {
  // Each filter answers to a level of its own: the blank, the gap between words, and two letters.
  Model model = parse_model(R"(g (float[batch, length] input_values) => (float[batch, frames, 4] logits)
      <float[4, 1, 1] w = {0, 4, 8, 12}, float[4] b = {0, -0.4, -1.6, -3.6}> {
      axis = Constant<value_ints=[1]>()  x = Unsqueeze(input_values, axis)  h = Conv<strides=[1600]>(x, w, b)
      logits = Transpose<perm=[0,2,1]>(h) })");
  folder.save("in/model.onnx", model);
  folder.write("in/config.json", R"({"architectures": ["Wav2Vec2ForCTC"]})");
  folder.write("in/vocab.json", R"({"<pad>": 0, "|": 1, "O": 2, "N": 3})");
  std::vector<float> levels;
  for (const int token : {3, 3, 2, 0, 2, 3, 1, 2, 3})
    levels.insert(levels.end(), 1600, 0.2F * static_cast<float>(token));
  write_sound(folder, "sounds/a.wav", levels);
  folder.write("said.txt", "a Noon, no!\n");
  finished = folder.quantize("-m in -o out --data sounds --eval-data sounds --labels said.txt -p fp16 --report r.json");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, HasSubstr("Word error rate against --labels, on 2 words"));
  EXPECT_DOUBLE_EQ(read_json(folder / "r.json")["task_metric"]["before"], 50);
}

TEST(AudioFeatures, AWaveformIsNormalized) {
  const std::vector<float> values = to_floats(extract_features({1, 3, 1, 3}, {.normalizes = true}));
  EXPECT_THAT(values, testing::Pointwise(testing::FloatNear(1e-5F), {-1.0F, 1.0F, -1.0F, 1.0F}));
}

TEST(AudioFeatures, AToneFillsItsMelBandAndPaddingLiesEightDecadesLower) {
  const Tensor spectrogram = extract_features(tone(1000, 1), {.mel_bands = 80});
  ASSERT_THAT(spectrogram.shape(), ElementsAre(80, 3000));
  const std::vector<float> values = to_floats(spectrogram);
  const auto loudest = std::ranges::max_element(values);
  // On Slaney's scale, 1000 Hz is 15 mel, and the 81 steps up to 8000 Hz have 0.5586 mel each.
  EXPECT_EQ((loudest - values.begin()) / 3000, 26);
  EXPECT_NEAR(values.back(), *loudest - 2, 1e-5);
}

TEST(Recordings, AreReadToTheirRealEnd) {
  const Folder folder;
  const auto seconds_in = [](const std::string& bytes) {
    Recording recording(Buffer::own(bytes));
    return static_cast<double>(recording.read(0, recording.frames()).size()) / static_cast<double>(recording.rate());
  };
  // Noise at the start takes the highest bit rate, from which the length would be guessed too short.
  std::vector<float> sound = tone(300, 5);
  std::ranges::copy(to_floats(random_tensor({4000}, 1)), sound.begin());
  write_sound(folder, "a.mp3", sound);
  const std::string mp3 = folder.read("a.mp3");
  EXPECT_EQ(seconds_in(mp3), 5);
  EXPECT_NEAR(seconds_in(mp3.substr(mp3.find(mp3.substr(0, 2), 100))), 5, 0.2);
  EXPECT_NEAR(seconds_in(mp3 + mp3), 10, 0.3);
  write_sound(folder, "a.ogg", sound);
  EXPECT_THAT(error_of([&] { seconds_in(folder.read("a.ogg") + folder.read("a.ogg")); }), HasSubstr("a chain of"));
}

}  // namespace
}  // namespace onnxquant
