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
  EXPECT_THAT(finished.err, HasSubstr("optimum-cli export onnx -m 'torch'"));
}

TEST_F(ExportFolders, NothingThatTheResultNeedsIsLeftOutInSilence) {
  folder.write("in/2_Dense/model.safetensors", "weights");
  folder.save("in/onnx/model_query.onnx", perceptron());
  folder.save("in/unet/model.onnx", perceptron(), /*with_sidecar=*/true);
  folder.write("in/voices/bella.pt", folder.read("in/onnx/model.onnx"));
  folder.write("in/speaker.pt", "a vector");
  folder.write("in/net-v1.pth", folder.read("in/onnx/model.onnx"));
  folder.write("in/checkpoint-5/optimizer.pt", "a state");
  for (int at = 0; at < 4; ++at) folder.save_npz(fmt::format("in/{}.npz", at), {{"x", random_tensor({1, 16}, at)}});
  const auto finished = folder.quantize("-m in -o out --data in");
  EXPECT_THAT(finished.err, HasSubstr("copied as they are: 'unet/model.onnx'"));
  EXPECT_THAT(files_in("out"), ElementsAre(".onnxquant.json", "1_Pooling/config.json", "2_Dense/model.safetensors",
                                           "config.json", "onnx/model.onnx", "onnx/model_query.onnx", "speaker.pt",
                                           "unet/model.onnx", "unet/model.onnx.data", "voices/bella.pt"));
}

TEST_F(ExportFolders, WhatIsPrivateOrLiesElsewhereStaysOut) {
  namespace fs = std::filesystem;
  fs::permissions(folder / "in/onnx/model.onnx", fs::perms(0644));
  fs::permissions(folder.write("in/notes.txt", "secret"), fs::perms(0600));
  fs::permissions(folder.write("in/drafts/a.txt", "secret").parent_path(), fs::perms(0700));
  fs::permissions(folder.write("in/tokenizer_config.json", "{}"), fs::perms(0600));
  folder.write("in/hf_token.txt", "secret");
  fs::create_symlink(folder.write("private/patients.csv", "secret").parent_path(), folder / "in/data");
  fs::create_symlink(folder / "private/patients.csv", folder / "in/list.csv");
  fs::create_symlink("config.json", folder / "in/same.json");
  const auto finished = folder.quantize("-m in -o out", "umask 022");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.err, HasSubstr("'hf_token.txt', 'data', 'drafts/a.txt', 'list.csv', 'notes.txt'"));
  EXPECT_THAT(files_in("out"), ElementsAre(".onnxquant.json", "1_Pooling/config.json", "config.json", "onnx/model.onnx",
                                           "same.json", "tokenizer_config.json"));
  EXPECT_EQ(fs::status(folder / "out/tokenizer_config.json").permissions(), fs::perms(0600));

  fs::permissions(folder / "in", fs::perms(0700));
  fs::permissions(folder / "in/onnx/model.onnx", fs::perms(0640));
  ASSERT_EQ(folder.quantize("-m in -o closed", "umask 022").status, 0);
  EXPECT_EQ(fs::status(folder / "closed").permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status(folder / "closed/onnx/model.onnx").permissions(), fs::perms(0640));

  fs::create_symlink(folder / "private/patients.csv", folder / "in/vocab.txt");
  EXPECT_THAT(folder.quantize("-m in -o out").err, HasSubstr("'in/vocab.txt' is a link that leads out"));
}

TEST_F(ExportFolders, VariantsStayUntilTheWeightsChange) {
  ASSERT_EQ(folder.quantize("-m in -o out --variants q8").status, 0);
  ASSERT_EQ(folder.quantize("-m in -o out").status, 0);
  EXPECT_THAT(files_in("out/onnx"), ElementsAre("model.onnx", "model_quantized.onnx"));

  Model retrained = perceptron();
  retrained.graph.initializers.front().tensor = random_tensor(retrained.graph.initializers.front().tensor.shape(), 99);
  folder.save("in/onnx/model.onnx", retrained);
  const std::string variant = folder.read("out/onnx/model_quantized.onnx");
  folder.write("out/onnx/model_quantized.onnx", "edited");
  EXPECT_THAT(folder.quantize("-m in -o out --variants fp16").err, HasSubstr("has changed since"));
  folder.write("out/onnx/model_quantized.onnx", variant);
  EXPECT_THAT(folder.quantize("-m in -o out --variants fp16").err, HasSubstr("made from other weights"));
  EXPECT_THAT(files_in("out/onnx"), ElementsAre("model_fp16.onnx"));
}

TEST_F(ExportFolders, WithoutARecordedSourceVariantsStayIfTheyAreNewerThanIt) {
  const auto forget_source = [&] {
    Json record = read_json(folder / "out/.onnxquant.json");
    record.erase("source");
    folder.write("out/.onnxquant.json", record.dump());
  };
  ASSERT_EQ(folder.quantize("-m in -o out --variants q8").status, 0);
  forget_source();
  ASSERT_EQ(folder.quantize("-m in -o out --variants fp16").status, 0);
  EXPECT_THAT(files_in("out/onnx"), SizeIs(2));
  forget_source();
  std::filesystem::last_write_time(folder / "in/onnx/model.onnx",
                                   std::filesystem::file_time_type::clock::now() + std::chrono::hours(1));
  EXPECT_THAT(folder.quantize("-m in -o out --variants fp16").err, HasSubstr("may have other weights"));
}

}  // namespace
}  // namespace onnxquant
