#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"

namespace onnxquant {
namespace {

TEST(Preprocess, KeepsTheValuesAndLeavesNothingToPrepare) {
  const Folder folder;
  folder.save("net.onnx", residual_net());
  folder.write("bert.onnx", folder.read(project_file("tests/fixtures/bert_traced.onnx").string()));
  for (const std::string stem : {"net", "bert"}) {
    ASSERT_EQ(folder.quantize("preprocess -m " + stem + ".onnx").status, 0);
    const Model source = load_model(folder / (stem + ".onnx")).model;
    EXPECT_GT(sqnr_db(source, load_model(folder / (stem + "_pre.onnx")).model, random_feed(source)), 100);
    ASSERT_EQ(folder.quantize("-m " + stem + ".onnx -o direct.onnx").status, 0);
    ASSERT_EQ(folder.quantize("-m " + stem + "_pre.onnx --no-preprocess -o later.onnx").status, 0);
    EXPECT_TRUE(folder.read("direct.onnx") == folder.read("later.onnx")) << stem;
  }
}

TEST(Preprocess, SaysWhatChanged) {
  const Folder folder;
  folder.save("m.onnx", parse_model("g (float[n,4] x) => (float[n,2] y) { m = MatMul(x, w)  y = Add(m, b) }",
                                    {{"w", {4, 2}}, {"b", {2}}}));
  EXPECT_THAT(folder.quantize("preprocess -m m.onnx --batch-size 3").out,
              AllOf(HasSubstr("y  float32  (3, 2)"), HasSubstr("Nodes: 2 -> 1"), HasSubstr("Gemm    0  ->  1"),
                    HasSubstr("Wrote m_pre.onnx")));
}

TEST(Preprocess, RefusesASizeThatTheModelCannotTake) {
  const Folder folder;
  folder.save("m.onnx", parse_model("g (float[1,4] x) => (float[2,2] y) <int64[2] s = {2, 2}> { y = Reshape(x, s) }"));
  const auto finished = folder.quantize("preprocess -m m.onnx --batch-size 3");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("--batch-size"));
  EXPECT_THAT(folder.files(), ElementsAre("m.onnx"));
}

TEST(Preprocess, TakesNoOutputFromTheMainJobsConfig) {
  const Folder folder;
  folder.save("m.onnx", perceptron());
  folder.write("c.json", R"({"quant": {"model": "m.onnx", "output": "q.onnx", "report": "r.json", "min_sqnr": 20}})");
  EXPECT_EQ(folder.quantize("preprocess -c c.json").status, 0);
  EXPECT_THAT(folder.files(), ElementsAre("c.json", "m.onnx", "m_pre.onnx"));
}

}  // namespace
}  // namespace onnxquant
