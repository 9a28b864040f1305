#include <algorithm>

#include "data/tensors/npy.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

class Sample : public testing::Test {
 protected:
  Sample() {
    folder.write("mes photos/é/A.PNG", folder.read(project_file("tests/fixtures/images/palette.png").string()));
    folder.write("mes photos/.DS_Store", "stray");
    folder.write("tokenizer/vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\nb\n[PAD]\n");
    folder.write("lines.txt", "a b\n");
  }

  Folder::Finished attempt(const std::string& inputs, const std::string& flags) {
    folder.save("m.onnx", parse_model("g (" + inputs + ") => () {}"));
    return folder.quantize("sample -m m.onnx -o out " + flags);
  }

  Feed first(const std::string& inputs, const std::string& flags) {
    const auto finished = attempt(inputs, flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    Feed feed;
    for (auto& [name, array] : open_npz(folder / "out/0000.npz")) feed[name] = array.read_all();
    return feed;
  }

  std::vector<float> pixels(const std::string& input, const std::string& flags = "") {
    return to_floats(first(input + " x", "--data 'mes photos' " + flags).at("x"));
  }

  Folder folder;
};

TEST_F(Sample, LayoutChannelsAndTypeComeFromTheModel) {
  // The corner pixel is red.
  EXPECT_EQ(pixels("float[n,3,16,32]")[0], 1);
  EXPECT_EQ(pixels("float[n,3,16,32]")[1], 1);
  EXPECT_EQ(pixels("float16[n,16,32,3]")[1], 0);
  EXPECT_EQ(pixels("uint8[16,32,3]")[0], 255);
  EXPECT_EQ(pixels("uint8[1,1,16,32]")[0], 76);
  EXPECT_EQ(pixels("int32[b,h,w,channels]")[1], 0);
  EXPECT_THAT(pixels("float[2,3,h,w]"), SizeIs(2 * 3 * 16 * 32));
  EXPECT_THAT(pixels("float[1,3,h,w]", "--dim h=4"), SizeIs(3 * 4 * 8));
}

TEST_F(Sample, ImageFlagsApplyInTheModelsChannelOrder) {
  const std::vector<float> values = pixels("float[1,16,32,3]", "--bgr --scale 1 --mean 10,20,55 --std 2");
  EXPECT_THAT(std::span(values).first(3), ElementsAre(-5, -10, 100));
  EXPECT_THAT(attempt("float[1,3,8,8] x", "--data 'mes photos' --mean 128").err, HasSubstr("add --scale 1"));
  EXPECT_EQ(pixels("uint8[1,32,32,3]", "--resize letterbox")[0], 114);
  EXPECT_EQ(pixels("uint8[1,16,16,3]", "--resize crop")[(3 * 8) + 1], 255);
}

TEST_F(Sample, AFixedSizeDetectorGetsPaddingAndItsMask) {
  folder.write("detr/preprocessor_config.json", R"({"image_processor_type": "DetrImageProcessor"})");
  const Feed feed =
      first("float[1,3,32,32] pixel_values, int64[1,2,2] pixel_mask", "--data 'mes photos' --model-id detr");
  EXPECT_THAT(to_integers(feed.at("pixel_mask")), ElementsAre(1, 1, 0, 0));
  EXPECT_NEAR(to_floats(feed.at("pixel_values")).front(), (1 - 0.485) / 0.229, 1e-5);
  EXPECT_EQ(to_floats(feed.at("pixel_values")).back(), 0);
}

TEST_F(Sample, ImageSettingsAreFoundWhereverTheyAreSaved) {
  const std::string timm = R"("input_size": [3, 8, 8], "crop_pct": 1, "crop_mode": "squash", "interpolation": "nearest",
      "mean": [0.5, 0.5, 0.5], "std": [0.1, 0.1, 0.1])";
  folder.write("timm/config.json", R"({"architecture": "a", "pretrained_cfg": {)" + timm + "}}");
  folder.write("optimum/config.json", R"({"architecture": "a", )" + timm + "}");
  folder.write("transformers/processor_config.json",
               R"({"image_processor": {"image_processor_type": "ViTImageProcessor",
      "size": 8, "resample": 0, "image_mean": 0.5, "image_std": 0.1}})");
  for (const std::string name : {"timm", "optimum", "transformers"}) {
    const std::vector<float> values = pixels("float[1,3,h,w]", "--model-id " + name);
    ASSERT_THAT(values, SizeIs(3 * 8 * 8)) << name;
    EXPECT_NEAR(std::ranges::max(values), 5, 1e-5) << name;
    EXPECT_NEAR(std::ranges::min(values), -5, 1e-5) << name;
  }
}

TEST_F(Sample, ADamagedImageIsSkippedAndNoneIsAnError) {
  folder.write("mes photos/0.jpg", "\xFF\xD8 cut");
  const auto finished = attempt("float[1,3,8,8] x", "--data 'mes photos'");
  EXPECT_THAT(finished.out, HasSubstr("Samples: 1\n"));
  EXPECT_THAT(finished.err, HasSubstr("Skipping the image 'mes photos/0.jpg'"));
  std::filesystem::remove_all(folder / "mes photos/é");
  EXPECT_EQ(attempt("float[1,3,8,8] x", "--data 'mes photos'").status, 1);
}

TEST_F(Sample, TextFillsWhatADecoderAsksFor) {
  const Feed feed = first(
      "int64[b,n] input_ids, int32[b,t] attention_mask, int64[b,n] position_ids, float[b,2,p,4] past_key_0, bool[1] "
      "use_cache_branch",
      "--data lines.txt --model-id tokenizer");
  EXPECT_EQ(feed.at("input_ids"), Tensor::of<std::int64_t>({1, 4}, {1, 3, 4, 2}));
  EXPECT_EQ(feed.at("attention_mask"), Tensor::of<std::int32_t>({1, 4}, {1, 1, 1, 1}));
  EXPECT_THAT(to_integers(feed.at("position_ids")), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(feed.at("past_key_0").shape(), (Shape{1, 2, 0, 4}));
  EXPECT_THAT(to_integers(feed.at("use_cache_branch")), ElementsAre(0));
}

TEST_F(Sample, TextIsPaddedAndCutOnlyToAFixedLength) {
  const Feed padded = first("int64[1,6] input_ids, int64[1,6] attention_mask", "--data lines.txt --model-id tokenizer");
  EXPECT_THAT(to_integers(padded.at("input_ids")), ElementsAre(1, 3, 4, 2, 5, 5));
  EXPECT_THAT(to_integers(padded.at("attention_mask")), ElementsAre(1, 1, 1, 1, 0, 0));
  EXPECT_THAT(to_integers(first("int64[1,3] ids", "--data lines.txt --model-id tokenizer").at("ids")),
              ElementsAre(1, 3, 2));
}

TEST_F(Sample, TheTaskShapesTheText) {
  folder.write("tokenizer/vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\nb\n[PAD]\n[MASK]\n");
  folder.write("pairs.csv", "sentence1,sentence2\na b,b\n");
  const auto ids = [&](const std::string& flags) {
    return to_integers(first("int64[1,n] input_ids", "--model-id tokenizer " + flags).at("input_ids"));
  };
  EXPECT_THAT(ids("--data lines.txt --task fill-mask"), ElementsAre(1, 6, 4, 2));
  EXPECT_THAT(ids("--data pairs.csv --task text-classification"), ElementsAre(1, 3, 4, 2, 4, 2));
  EXPECT_THAT(ids("--data pairs.csv --task sentence-similarity"), ElementsAre(1, 3, 4, 2));
  EXPECT_EQ(std::ranges::count(ids("--data lines.txt --task zero-shot-classification"), 2), 2);
  EXPECT_THAT(ids("--data lines.txt --task zero-shot-image-classification"), ElementsAre(1, 3, 4, 2));
  EXPECT_THAT(attempt("float[1,3,8,8] x", "--data lines.txt --task depth-estimation").err,
              HasSubstr("a folder of images"));
}

TEST_F(Sample, AnUnknownExtractorOfSoundFallsBackToRandomInputs) {
  folder.write("ast/preprocessor_config.json", R"({"feature_extractor_type": "ASTFeatureExtractor"})");
  const auto finished = attempt("float[1,64,8] input_values", "--model-id ast");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("falling back to RandomDataset"));
}

TEST_F(Sample, AnInputThatTheDataCannotFillMustBeDescribed) {
  EXPECT_THAT(attempt("int64[b,n] input_ids, int64[b,n] global_mask",
                      "--data lines.txt --model-id tokenizer --input global_mask=zeros")
                  .err,
              HasSubstr("--dim n=N"));
  const std::string inputs = "float[1,3,8,8] x, float[1,2] zoom";
  EXPECT_THAT(attempt(inputs, "--data 'mes photos'").err, HasSubstr("--input 'zoom=ones'"));
  EXPECT_THAT(to_floats(first(inputs, "--data 'mes photos' --input zoom=2").at("zoom")), ElementsAre(2, 2));
}

TEST_F(Sample, WrongCombinationsAreWrongCalls) {
  for (const char* flags :
       {"--data lines.txt", "--data lines.txt --task image-classification", "--data 'mes photos' --model-id tokenizer",
        "--data 'mes photos' --model-id ./absent", "--data 'mes photos' --mean 1,2", "--per-channel"}) {
    EXPECT_EQ(attempt("float[1,3,8,8] x", flags).status, 2) << flags;
  }
}

TEST_F(Sample, WritesExactlyWhatCalibrationSees) {
  folder.save("net.onnx", residual_net());
  for (const std::string flags : {"--task image-classification --samples 3 --seed 4", "--task random --samples 3"}) {
    ASSERT_EQ(folder.quantize("sample -m net.onnx -o out " + flags).status, 0);
    const auto direct = folder.quantize("-m net.onnx -o - " + flags);
    EXPECT_TRUE(direct.out == folder.quantize("-m net.onnx -o - -p int8 --data out").out && !direct.out.empty());
    EXPECT_EQ(direct.err.find("Your own data is better") == std::string::npos, flags.starts_with("--task random"));
  }
}

}  // namespace
}  // namespace onnxquant
