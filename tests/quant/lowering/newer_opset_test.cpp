#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/check.h"
#include "model/graph/load.h"
#include "runtime/ort/library.h"

namespace onnxquant {
namespace {

Model from_newer_onnx(const std::string& last_node, const std::string& flags) {
  Model model = parse_model("g (float[1,4,4,16] x) => (float[1,c,h,w] y) { [fc] a = MatMul(x, u)  " + last_node + " }",
                            {{"u", {16, 16}}}, 28);
  model.ir_version = 14;
  const Folder folder;
  folder.save("m.onnx", model);
  folder.save_npz("d.npz", {{"x", random_tensor({40, 1, 4, 4, 16}, 1)}});
  const auto finished = folder.quantize("-m m.onnx --data d.npz -o q.onnx -p int8 --min-sqnr 30 " + flags);
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.err, Not(HasSubstr("checker")));
  if (flags.empty() && last_node.ends_with("Tanh(a)")) {
    EXPECT_EQ(folder.quantize("compare -m m.onnx --quantized q.onnx --data d.npz").status, 0);
  }
  return load_model(folder / "q.onnx").model;
}

class NewerOpset : public testing::Test {
 protected:
  void SetUp() override {
    if (runtime_version() < "1.32") GTEST_SKIP() << "The runtime of $QUANTIZE_RUNTIME may lack opset 28.";
  }
};

TEST_F(NewerOpset, IsLoweredOnlyForQdqNodes) {
  EXPECT_EQ(from_newer_onnx("y = Tanh(a)", "").opset(), newest_known_opset());
  EXPECT_EQ(from_newer_onnx("y = Tanh(a)", "-p fp16").opset(), 28);
}

TEST_F(NewerOpset, IsKeptWhereAnOperatorNeedsIt) {
  const Model model = from_newer_onnx(R"(y = SpaceToDepth<blocksize=2, mode="CRD">(a))", "");
  EXPECT_EQ(model.opset(), 28);
  EXPECT_EQ(GraphIndex(model).producer(find_node(model, "fc").input(1))->domain, "com.microsoft");
}

}  // namespace
}  // namespace onnxquant
