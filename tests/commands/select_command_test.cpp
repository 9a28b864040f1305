#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"

namespace onnxquant {
namespace {

class Select : public testing::Test {
 protected:
  Model select(const Model& model, const std::string& flags) {
    folder.save("m.onnx", model);
    const auto finished = folder.quantize("select -m m.onnx " + flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    Model part = load_model(folder / "m_selected.onnx").model;
    EXPECT_EQ(full_check(part), "");
    return part;
  }

  std::string refusal(const std::string& flags) {
    folder.save("m.onnx", chain);
    const auto finished = folder.quantize("select -m m.onnx " + flags);
    return std::to_string(finished.status) + ": " + finished.err;
  }

  Folder folder;
  Model chain = parse_model(R"(g (float[n,4] x, float[n,6] mask) => (float[n,2] y) {
    [first] hidden = MatMul(x, w1)  masked = Mul(hidden, mask)  y = MatMul(masked, w2) })",
                            {{"w1", {4, 6}}, {"w2", {6, 2}}});
};

TEST_F(Select, TwoHalvesGiveTheWhole) {
  const Model head = select(chain, "--outputs masked");
  const Model tail = select(chain, "--inputs masked");
  EXPECT_EQ(to_string(*tail.graph.inputs.at(0).type.shape), "(n, 6)");
  EXPECT_THAT(tail.graph.initializers, SizeIs(1));
  const Feed feed = random_feed(chain);
  EXPECT_EQ(run(tail, {{"masked", run(head, feed).at(0)}}), run(chain, feed));
}

TEST_F(Select, KeepsCapturesAndTheFunctionsInUse) {
  const Model model = parse_raw_model(R"(<ir_version: 8, opset_import: ["" : 17, "own" : 1]>
    g (float[2] x, bool c) => (float[2] y) <float[2] w = {2, 3}> {
      captured = own.Outer(x)
      chosen = If(c) <then_branch = a () => (float[2] p) { p = Mul(captured, w) }, else_branch = b () => (float[2] q) { q = Neg(x) }>
      y = own.Last(chosen) }
    <domain: "own", opset_import: ["" : 17]> Inner (a) => (b) { b = Add(a, a) }
    <domain: "own", opset_import: ["own" : 1]> Outer (a) => (b) { b = own.Inner(a) }
    <domain: "own", opset_import: ["" : 17]> Last (a) => (b) { b = Abs(a) })");
  const Model part = select(model, "--outputs chosen");
  EXPECT_THAT(part.functions, SizeIs(2));
  const Tensor yes(ElementType::boolean, {}, Buffer::own(std::string("\1")));
  EXPECT_EQ(run(part, {{"x", Tensor::vector<float>({1, -1})}, {"c", yes}}).at(0), Tensor::vector<float>({4, -6}));
}

TEST_F(Select, AnInputMayBeAWeightOrOneOfSeveralOutputs) {
  EXPECT_THAT(select(chain, "--inputs x,w1 --outputs hidden").graph.initializers, IsEmpty());
  const Model split = parse_model("g (float[4] x) => (float[2] y) { a, b = Split(x)  y = Add(a, b) }");
  EXPECT_EQ(run(select(split, "--inputs x,b"),
                {{"x", Tensor::vector<float>({1, 2, 3, 4})}, {"b", Tensor::vector<float>({0, 0})}})
                .at(0),
            Tensor::vector<float>({1, 2}));
}

TEST_F(Select, FindsTheRankBehindAnOperatorThatOnlyTheRuntimeKnows) {
  const Model model = parse_raw_model(R"(<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
    g (float[3,2] x) => (float[3,2] y) { inner = com.microsoft.Gelu(x)  y = Neg(inner) })");
  EXPECT_THAT(*select(model, "--inputs inner").graph.inputs.at(0).type.shape, SizeIs(2));
}

TEST_F(Select, WrongNamesAreExplained) {
  EXPECT_THAT(refusal("--outputs hiden"), rejects_with("The nearest are 'hidden'"));
  EXPECT_THAT(refusal("--outputs first"), rejects_with("is a node, not a tensor. It writes 'hidden'"));
  EXPECT_THAT(refusal("--inputs hidden"), rejects_with("also depend on 'mask'"));
  EXPECT_THAT(refusal("-o m.onnx"), rejects_with("would be lost"));
  EXPECT_THAT(folder.files(), ElementsAre("m.onnx"));
}

}  // namespace
}  // namespace onnxquant
