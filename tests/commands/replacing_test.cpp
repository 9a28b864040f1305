// A file is replaced only if the user has named it, or quantize has written it.

#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

class Replacing : public testing::Test {
 protected:
  Replacing() { folder.save("in/model.onnx", perceptron()); }

  void expect_spared(const std::string& file, const std::string& call, const std::string& message) const {
    const std::string before = folder.read(file);
    const auto finished = folder.quantize(call);
    EXPECT_NE(finished.status, 0) << call;
    EXPECT_THAT(finished.out + finished.err, HasSubstr(message)) << call;
    EXPECT_EQ(folder.read(file), before) << call;
  }

  void expect_done(const std::string& call) const {
    const auto finished = folder.quantize(call);
    EXPECT_EQ(finished.status, 0) << call << finished.err;
  }

  Folder folder;
};

TEST_F(Replacing, ADefaultNameReplacesOnlyAResultOfOurs) {
  folder.save("in/model_fp16.onnx", perceptron());
  expect_spared("in/model_fp16.onnx", "-m in/model.onnx -p fp16", "no result of quantize");
  expect_spared("in/model_fp16.onnx", "batch in -p fp16", "no result of quantize");
  expect_done("-m in/model.onnx -p fp16 -o in/model_fp16.onnx");
  expect_done("-m in/model.onnx -p fp16");

  // Field 2 of a model is the name of its producer.
  folder.write("in/model_qdq.onnx", folder.read("in/model.onnx") + "\x12\x0Donnx.quantize");
  expect_spared("in/model_qdq.onnx", "-m in/model.onnx", "no result of quantize");
}

TEST_F(Replacing, TheSidecarOfARenamedResultStays) {
  expect_done("-m in/model.onnx -o q.onnx --external-data");
  std::filesystem::copy(folder / "q.onnx", folder / "best.onnx");
  expect_spared("q.onnx.data", "-m in/model.onnx -o q.onnx --external-data -p fp16", "weights of 'best.onnx'");
  expect_done("-m in/model.onnx -o q.onnx");
  EXPECT_THAT(folder.files(), Contains("q.onnx.data"));
}

TEST_F(Replacing, ABatchSparesTheResultOfANamesake) {
  folder.save("other/model.onnx", perceptron(), /*with_sidecar=*/true);
  expect_done("batch in -o out");
  expect_spared("out/model_qdq.onnx", "batch other -o out", "would be lost");
  expect_done("batch other -o out --force");
}

TEST_F(Replacing, ARecordReplacesNoFileOfTheModel) {
  folder.write("in/config.json", "{}");
  folder.write("in/docs/notes.json", "{}");
  expect_spared("in/config.json", "-m in/model.onnx --report in/config.json", "would be lost");
  expect_spared("in/docs/notes.json", "-m in --save-plan in/docs/notes.json", "is a file of --model");
  for (int run = 0; run < 2; ++run) expect_done("-m in -o out --report in/r.json --save-plan in/p.json");
  expect_spared("out/config.json", "-m in -o out --report out/config.json", "a file of the output folder");
}

TEST_F(Replacing, SamplesReplaceEarlierSamplesAndNothingElse) {
  folder.write("mine/0099.npz", "mine");
  expect_spared("mine/0099.npz", "sample -m in/model.onnx -o mine", "no sample that quantize wrote");
  expect_done("sample -m in/model.onnx -o out --samples 5");
  folder.write("out/notes.txt", "mine");
  expect_spared("out/0001.npz", "sample -m in/model.onnx -o out --seed 1 --no-overwrite", "--no-overwrite");
  expect_done("sample -m in/model.onnx -o out --samples 2");
  EXPECT_THAT(folder.files(),
              AllOf(Contains("out/0001.npz"), Contains("out/notes.txt"), Not(Contains("out/0002.npz"))));
}

}  // namespace
}  // namespace onnxquant
