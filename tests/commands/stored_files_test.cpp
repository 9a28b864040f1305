#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"

namespace onnxquant {
namespace {

class StoredFiles : public testing::Test {
 protected:
  StoredFiles() { folder.save("m.onnx", residual_net()); }

  // Returns the bytes of the model that these flags give.
  std::string model_from(const std::string& flags) {
    const auto finished = folder.quantize("-m m.onnx -o - --no-verify " + flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }

  // Saves a plan, and changes the quantizer of the weight of 'inner'.
  void edit_plan(const Json& changes) {
    model_from("-p int8 --save-plan p.json");
    Json plan = read_json(folder / "p.json");
    for (Json& quantizer : plan["quantizers"]) {
      if (quantizer["sites"][0]["tensor"] == "w2") quantizer.update(changes);
    }
    folder.write("p.json", plan.dump());
  }

  Folder folder;
};

TEST_F(StoredFiles, StatisticsServeAnyMethodAndPrecision) {
  model_from("--save-calibration s.json --exclude-op-types Conv");
  for (const std::string flags :
       {"-p int8 --method entropy", "-p w8a16 --method mse --per-channel", "-p int8 --symmetric --exclude-nodes inner",
        "-p fp16", "--target qnn --no-equalize --no-smooth --no-bias-correction --rounding nearest",
        "--target tensorrt -p fp8"}) {
    EXPECT_TRUE(model_from("--load-calibration s.json " + flags) ==
                model_from("--save-calibration again.json " + flags))
        << flags;
  }
}

TEST_F(StoredFiles, ShardsMergeIntoTheStatisticsOfAllSamples) {
  for (std::uint64_t index = 0; index < 6; ++index) {
    folder.save_npz(fmt::format("all/{}.npz", index), random_feed(residual_net(), index));
    folder.save_npz(fmt::format("part{}/{}.npz", index % 2, index), random_feed(residual_net(), index));
  }
  for (const std::string name : {"all", "part0", "part1"})
    ASSERT_EQ(
        folder.quantize(fmt::format("-m m.onnx --data {0} --eval-data all --save-calibration {0}.json", name)).status,
        0);
  model_from("--load-calibration part1.json part0.json --save-calibration merged.json");
  EXPECT_TRUE(folder.read("merged.json") == folder.read("all.json"));
}

TEST_F(StoredFiles, AnotherModelsFilesAreRefused) {
  model_from("--save-calibration s.json --save-plan p.json");
  Model other = residual_net();
  initializer(other, "b4") = random_tensor({10}, 99);
  folder.save("other.onnx", other);
  for (const std::string flags : {"--load-calibration s.json", "--plan p.json"}) {
    const auto finished = folder.quantize("-m other.onnx " + flags);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr("another model"));
  }
}

TEST_F(StoredFiles, APlanGivesTheSameBytesAgain) {
  for (const std::string flags :
       {"", "-p int16 --symmetric", "--per-channel --reduce-range --exclude-nodes inner", "--target cpu --integer-io",
        "-p w4a16 --block-size 16", "-p dynamic", "-p fp8 --fp8-form gemm",
        "-p fp16 --no-keep-io-types --exclude-nodes inner", "--target qnn -p w8a16"}) {
    const std::string direct = model_from("--save-plan p.json " + flags);
    EXPECT_TRUE(model_from("--plan p.json") == direct) << flags;
  }
}

TEST_F(StoredFiles, APlanIsCheckedByTheRulesOfItsOwnTarget) {
  model_from("--target tensorrt --save-plan p.json");
  EXPECT_EQ(read_json(folder / "p.json")["target"], "tensorrt");
  EXPECT_THAT(folder.quantize("-m m.onnx --plan p.json").err, Not(HasSubstr("saturate")));
  EXPECT_THAT(folder.quantize("-m m.onnx --plan p.json --target cpu").err, HasSubstr("saturate"));
}

TEST_F(StoredFiles, AGateMissedOnRandomInputsAsksForRealOnes) {
  model_from("--save-plan p.json --save-calibration c.json");
  for (const std::string stored : {"--plan p.json", "--load-calibration c.json"}) {
    const auto finished = folder.quantize("-m m.onnx --min-sqnr 90 " + stored);
    EXPECT_EQ(finished.status, 3);
    EXPECT_THAT(finished.err, HasSubstr("Pass real samples with --data or --eval-data"));
  }
}

TEST_F(StoredFiles, AnEditedPlanIsApplied) {
  edit_plan({{"enabled", false}});
  const Model model = load_model(Buffer::own(model_from("--plan p.json"))).model;
  EXPECT_FALSE(reads_dequantized(model, "inner", 1));
  EXPECT_GT(sqnr_db(residual_net(), model, {{"x", random_tensor({1, 3, 12, 12}, 1, 0, 1)}}, /*fused=*/true), 28);
}

TEST_F(StoredFiles, AWrongEditIsAWrongCall) {
  for (const auto& [changes, message] : {std::pair{Json{{"scale", -1}}, "positive"},
                                         {Json{{"zero_point", 300}}, "does not fit"},
                                         {Json{{"enable", false}}, "nearest is 'enabled'"},
                                         {Json{{"axis", 0}}, "do not fit axis"}}) {
    edit_plan(changes);
    const auto finished = folder.quantize("-m m.onnx --plan p.json");
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, AllOf(HasSubstr("p.json"), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace onnxquant
