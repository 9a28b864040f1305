#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

// The float model predicts the index of the larger input, and the other model always predicts the first.
class CompareCommand : public testing::Test {
 protected:
  CompareCommand() {
    folder.save(
        "m.onnx",
        parse_model("g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {1, 0, 0, 1}> { [fc] y = MatMul(x, w) }"));
    folder.save(
        "q.onnx",
        parse_model("g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {1, 0, 0, 0}> { [fc] y = MatMul(x, w) }"));
    const Tensor inputs = Tensor::of<float>({4, 2}, {2, 1, 1, 2, 1, 3, 3, 1});
    folder.save_npz("d.npz", {{"x", inputs}, {"truth", Tensor::vector<std::int64_t>({0, 1, 1, 1})}});
    for (std::size_t at = 0; at < 4; ++at) {
      folder.write(
          "each/s" + std::to_string(at) + ".npy",
          npy_bytes(Tensor::of<float>({1, 2}, {inputs.values<float>()[2 * at], inputs.values<float>()[(2 * at) + 1]})));
    }
  }

  Folder::Finished compare(const std::string& flags) {
    return folder.quantize("compare -m m.onnx --quantized q.onnx " + flags);
  }

  Folder folder;
};

TEST_F(CompareCommand, WritesItsReportAndEndsWithTheLineToPaste) {
  const auto finished = compare("--data each --report r.json --html page.html");
  EXPECT_THAT(finished.out, testing::EndsWith("\n--exclude-nodes fc\n"));
  const Json report = read_json(folder / "r.json");
  EXPECT_NEAR(report["outputs"][0]["sqnr_db"].get<double>(), 3.0103, 1e-3);
  EXPECT_NEAR(report["tensors"][1]["cosine"].get<double>(), 0.70711, 1e-4);
  EXPECT_EQ(report["sensitive_nodes"], Json{"fc"});
  EXPECT_THAT(folder.read("page.html"), AllOf(HasSubstr("<svg"), Not(HasSubstr("http:")), Not(HasSubstr("<script"))));
}

TEST_F(CompareCommand, TakesExportFoldersOfOneGraph) {
  folder.write("in/model.onnx", folder.read("m.onnx"));
  folder.write("out/onnx/model.onnx", folder.read("q.onnx"));
  EXPECT_EQ(folder.quantize("compare -m in --quantized out --data each").out, compare("--data each").out);
}

TEST_F(CompareCommand, TakesLabelsInEachForm) {
  folder.write("labels.csv",
               "File;Label\r\neach\\s3.npy;1\r\neach\\s0.npy;0,0\r\neach\\s1.npy;1\r\neach\\s2.npy;1\r\n");
  folder.write("bare.csv", "elsewhere/s0.npy,0\nelsewhere/s1.npy,1\nelsewhere/s2.npy,1\nelsewhere/s3.npy,1\n");
  folder.write("list.txt", "0\n1\n1\n1\n");
  folder.write("list.npy", npy_bytes(Tensor::vector<std::uint8_t>({0, 1, 1, 1})));
  for (const char* flags : {"each --labels labels.csv", "each --labels bare.csv", "d.npz --labels list.txt",
                            "each --labels list.npy", "d.npz --labels truth"}) {
    const auto finished = compare(std::string("--data ") + flags);
    EXPECT_THAT(finished.out,
                HasSubstr("Top-1 on 4 labels: 75.00% float, 25.00% quantized; the models agree on 50.00%."))
        << flags << finished.err;
  }
}

TEST_F(CompareCommand, TakesLabelsFromAColumnOfText) {
  const Model model =
      parse_model(R"(g (int64[1,n] input_ids) => (float[1,2] y) <float[5,2] e = {0,0, 0,0, 0,0, 1,0, 0,1}> {
    r = Gather(e, input_ids)  y = ReduceMean<axes = [1], keepdims = 0>(r) })");
  folder.save("m.onnx", model);
  folder.save("q.onnx", model);
  folder.write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\nb\n");
  folder.write("t.tsv", "sentence\tlabel\na\t0\n\t1\nb\t1\n");
  folder.write("t.jsonl", "{\"text\": \"a\", \"label\": 0}\n{\"text\": \"b\", \"label\": 1}\n");
  for (const std::string file : {"t.tsv", "t.jsonl"})
    EXPECT_THAT(compare("--labels label --data " + file).out, HasSubstr("2 labels: 100.00% float"));
  EXPECT_THAT(compare("--labels grade --data t.tsv").err, HasSubstr("none of the columns"));
}

TEST_F(CompareCommand, RefusesLabelsThatDoNotFit) {
  for (const auto& [text, message] : {std::pair{"0\n1\n", "has 2 labels, but --data has 4"},
                                      {"0\n1\n2\n1\n", "classes are 0 to 1"},
                                      {"file,label\ns0.npy,cat\n", "no class number"},
                                      {"file,label\nother.npy,1\n", "none of the samples' files"}}) {
    folder.write("labels.csv", text);
    const auto finished = compare("--data each --labels labels.csv");
    EXPECT_NE(finished.status, 0);
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
  folder.write("labels.csv", "0\n1\n1\n1\n");
  EXPECT_THAT(compare("--data each --labels labels.csv --report labels.csv").err, HasSubstr("would be lost"));
}

TEST_F(CompareCommand, RefusesAnotherModel) {
  folder.save("q.onnx", parse_model("g (float[1,2] other) => (float[1,2] y) { y = Neg(other) }"));
  EXPECT_THAT(compare("").err, HasSubstr("Is it made from another model?"));
  EXPECT_THAT(folder.quantize("compare -m m.onnx").err, HasSubstr("Missing option '--quantized'"));
}

}  // namespace
}  // namespace onnxquant
