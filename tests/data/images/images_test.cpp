#include <algorithm>

#include "base/os/system.h"
#include "data/images/decode.h"
#include "data/images/preprocess.h"
#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

TEST(Decode, EveryFormGivesTheUprightImage) {
  std::size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(project_file("tests/fixtures/images"))) {
    SCOPED_TRACE(entry.path().filename());
    const Image image = decode_image(read_file(entry.path()).text());
    ASSERT_EQ(image.size(), (Size{16, 32}));
    const bool is_grey = entry.path().filename().string().starts_with("grey");
    const std::vector<int> expected = is_grey ? std::vector{76, 76, 76, 150, 150, 150, 29, 29, 29, 255, 255, 255}
                                              : std::vector{255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255};
    for (std::size_t at = 0; at < expected.size(); ++at)
      EXPECT_NEAR(image.pixel(3 + (at / 6 * 9), 7 + (at / 3 % 2 * 16))[at % 3], expected[at], 4);
    ++count;
  }
  EXPECT_EQ(count, 13U);
}

TEST(Decode, EveryCutFileIsRefused) {
  for (const auto& entry : std::filesystem::directory_iterator(project_file("tests/fixtures/images"))) {
    const Buffer bytes = read_file(entry.path());
    for (std::size_t size = 0; size + 16 < bytes.size(); size += 7) {
      ASSERT_THAT(error_of([&] { check_image(bytes.text().substr(0, size)); }), StartsWith("1: "))
          << entry.path() << size;
    }
  }
}

std::vector<int> resampled(const std::vector<std::uint8_t>& levels, std::size_t length, Filter filter, bool upright) {
  Image image(upright ? Size{levels.size(), 1} : Size{1, levels.size()}, 1);
  std::ranges::copy(levels, image.bytes().begin());
  image = resample(image, upright ? Size{length, 1} : Size{1, length}, filter);
  return {image.bytes().begin(), image.bytes().end()};
}

TEST(Resample, InterpolatesAndWidensItsFilterToShrink) {
  for (const bool upright : {false, true}) {
    EXPECT_THAT(resampled({0, 100}, 4, Filter::bilinear, upright), ElementsAre(0, 25, 75, 100));
    // The filter weights are 3/7, 3/7 and 1/7.
    EXPECT_THAT(resampled({0, 70, 140, 210}, 2, Filter::bilinear, upright), ElementsAre(50, 160));
    EXPECT_THAT(resampled({10, 20, 30, 40}, 2, Filter::nearest, upright), ElementsAre(20, 40));
    EXPECT_THAT(resampled({10, 20, 30, 40}, 2, Filter::box, upright), ElementsAre(15, 35));
  }
}

Preprocessor configured(const std::string& json) {
  const Folder folder;
  return read_preprocessor_config(folder.write("preprocessor_config.json", json));
}

TEST(PreprocessorConfig, OldAndNewSpellingsGiveEachFamilysSize) {
  for (const auto& [json, size] : std::vector<std::pair<std::string, Size>>{
           {R"({"size": 32})", {32, 32}},
           {R"({"image_processor_type": "ViTImageProcessorFast", "size": {"height": 20, "width": 30}})", {20, 30}},
           {R"({"feature_extractor_type": "ConvNextFeatureExtractor", "size": 28, "crop_pct": 0.875})", {28, 28}},
           {R"({"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 40}, "crop_size": 30})",
            {30, 30}},
           {R"({"feature_extractor_type": "CLIPFeatureExtractor", "size": 40, "do_center_crop": false})", {40, 66}},
           {R"({"feature_extractor_type": "DetrFeatureExtractor", "size": 80, "max_size": 100})", {60, 100}},
           {R"({"image_processor_type": "DetrImageProcessor", "size": {"shortest_edge": 90, "longest_edge": 400}})",
            {90, 150}},
           {R"({"image_processor_type": "YolosImageProcessor", "size": {"shortest_edge": 90, "longest_edge": 400}})",
            {80, 144}},
           {R"({"feature_extractor_type": "SegformerFeatureExtractor", "size": 64, "reduce_labels": true})", {64, 64}},
           {R"({"do_resize": false})", {30, 50}}}) {
    EXPECT_EQ(apply(configured(json).geometry, Image({30, 50}, 3)).size(), size) << json;
  }
  EXPECT_EQ(configured(R"({"size": 28, "crop_pct": 0.875})").geometry.shortest, 32U);
}

TEST(PreprocessorConfig, RescalesAndNormalizes) {
  Image image({1, 1}, 3);
  std::ranges::fill(image.bytes(), 51);
  const auto values = [&](const std::string& json) { return to_values(image, configured(json).levels, {1, 1}, false); };
  EXPECT_THAT(values(R"({"image_mean": [0.1, 0.2, 0.4], "image_std": 0.1})"),
              testing::Pointwise(testing::FloatNear(1e-6F), std::vector{1.0F, 0.0F, -2.0F}));
  EXPECT_THAT(values(R"({"do_rescale": false, "do_normalize": false})"), Each(51));
}

TEST(PreprocessorConfig, NamesWhatItDoesNotSupport) {
  EXPECT_THAT(error_of([] { configured(R"({"image_processor_type": "DonutImageProcessor"})"); }),
              fails_with("DonutImageProcessor is not supported"));
  EXPECT_THAT(error_of([] { configured(R"({"resample": 5})"); }), fails_with("filter 5"));
  EXPECT_THAT(error_of([] { configured(R"({"size": {"min_pixels": 9}})"); }), fails_with("min_pixels"));
}

}  // namespace
}  // namespace onnxquant
