// An export folder in, and a folder out.

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"

namespace onnxquant {
namespace {

class ExportFolders : public testing::Test {
 protected:
  ExportFolders() {
    folder.save("in/onnx/model.onnx", perceptron());
    folder.save("in/onnx/model_q4.onnx", perceptron(), /*with_sidecar=*/true);
    folder.write("in/config.json", "{}");
    folder.write("in/1_Pooling/config.json", "[]");
    folder.write("in/model.safetensors", "weights");
  }

  [[nodiscard]] std::vector<std::string> files_in(const std::string& name) const {
    std::vector<std::string> names;
    for (const std::string& file : folder.files()) {
      if (file.starts_with(name + '/') && !std::filesystem::is_directory(folder / file))
        names.push_back(file.substr(name.size() + 1));
    }
    return names;
  }

  Folder folder;
};

TEST_F(ExportFolders, TheOutputHasTheModelAndItsCompanionsButNoOtherWeights) {
  const auto finished = folder.quantize("-m in/ --report r.json");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(files_in("in_qdq"),
              ElementsAre(".onnxquant.json", "1_Pooling/config.json", "config.json", "onnx/model.onnx"));
  EXPECT_THAT(op_types(load_model(folder / "in_qdq/onnx/model.onnx").model), Contains("DequantizeLinear"));
  EXPECT_EQ(read_json(folder / "r.json")["options"]["output"], "in_qdq");
  EXPECT_THAT(finished.out, HasSubstr("Wrote in_qdq\n"));
}

TEST_F(ExportFolders, AnEarlierOutputIsReplacedAndLeavesNothingStale) {
  ASSERT_EQ(folder.quantize("-m in -o in/small --external-data").status, 0);
  EXPECT_THAT(files_in("in/small"), Contains("onnx/model.onnx.data"));
  folder.write("in/small/notes.txt", "mine");
  ASSERT_EQ(folder.quantize("-m in -o in/small -p fp16").status, 0);
  EXPECT_THAT(files_in("in/small"),
              ElementsAre(".onnxquant.json", "1_Pooling/config.json", "config.json", "notes.txt", "onnx/model.onnx"));
  EXPECT_EQ(folder.quantize("-m in -o in/small --no-overwrite").status, 2);
}

TEST_F(ExportFolders, FilesThatOthersWroteOrChangedAreNeverReplaced) {
  folder.write("other/onnx/model.onnx", "another model");
  auto finished = folder.quantize("-m in -o other");
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("was not written by quantize"));
  EXPECT_THAT(files_in("other"), SizeIs(1));

  ASSERT_EQ(folder.quantize("-m in -o out").status, 0);
  folder.write("out/config.json", R"({"edited": true})");
  EXPECT_THAT(folder.quantize("-m in -o out").err, HasSubstr("has changed since"));
  EXPECT_EQ(folder.quantize("-m in -o in/.").status, 2);
}

TEST_F(ExportFolders, NeitherTheSourceNorAnIdenticalFileOfAnothersIsEverRemoved) {
  folder.write("in/notes.md", "mine");
  folder.write("in/out/notes.md", "mine");
  ASSERT_EQ(folder.quantize("-m in -o in/out").status, 0);
  std::filesystem::remove(folder / "in/notes.md");
  ASSERT_EQ(folder.quantize("-m in -o in/out").status, 0);
  EXPECT_EQ(folder.read("in/out/notes.md"), "mine");
  EXPECT_THAT(folder.quantize("-m in/out/onnx -o in/out").err, HasSubstr("is or holds --model"));
  ASSERT_EQ(folder.quantize("-m in -o other").status, 0);
  EXPECT_THAT(files_in("other"), Each(Not(StartsWith("out/"))));
}

TEST_F(ExportFolders, ASidecarKeepsOptimumsName) {
  folder.save("big/model.onnx", perceptron(), /*with_sidecar=*/true);
  std::string bytes = folder.read("big/model.onnx");
  for (std::size_t at = bytes.find("onnx.data"); at != std::string::npos; at = bytes.find("onnx.data"))
    bytes[at + 4] = '_';
  folder.write("big/model.onnx", bytes);
  std::filesystem::rename(folder / "big/model.onnx.data", folder / "big/model.onnx_data");
  ASSERT_EQ(folder.quantize("-m big -o out").status, 0);
  EXPECT_THAT(files_in("out"), ElementsAre(".onnxquant.json", "model.onnx", "model.onnx_data"));
  EXPECT_THAT(load_model(folder / "out/model.onnx").sidecars, SizeIs(1));
}

TEST_F(ExportFolders, AFolderWithoutAModelSaysWhatToDo) {
  folder.write("torch/model.safetensors", "weights");
  const auto finished = folder.quantize("-m torch");
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("Export the model"));
}

TEST_F(ExportFolders, NothingThatTheResultNeedsIsLeftOutInSilence) {
  folder.write("in/2_Dense/model.safetensors", "weights");
  folder.save("in/onnx/model_query.onnx", perceptron());
  folder.save("in/unet/model.onnx", perceptron());
  for (int at = 0; at < 4; ++at) folder.save_npz(fmt::format("in/{}.npz", at), {{"x", random_tensor({1, 16}, at)}});
  const auto finished = folder.quantize("-m in -o out --data in");
  EXPECT_THAT(finished.err, HasSubstr("leaves out 'unet/model.onnx'"));
  EXPECT_THAT(files_in("out"), ElementsAre(".onnxquant.json", "1_Pooling/config.json", "2_Dense/model.safetensors",
                                           "config.json", "onnx/model.onnx", "onnx/model_query.onnx"));
}

}  // namespace
}  // namespace onnxquant
