#include <fmt/format.h>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/passes/passes.h"
#include "model/passes/prepare.h"

namespace onnxquant {
namespace {

// Prepares the model, and checks that the result is valid and computes the same outputs.
Model prepared(const Model& model) {
  Log log;
  Model result = prepare(model, {}, run_constants, log);
  EXPECT_EQ(full_check(result), "");
  for (std::uint64_t seed = 0; seed < 4; ++seed) EXPECT_GT(sqnr_db(model, result, random_feed(model, seed)), 100);
  return result;
}

std::vector<std::string> prepared_ops(const std::string& graph, const Weights& weights = {}, std::int64_t opset = 17) {
  return op_types(prepared(parse_model(graph, weights, opset)));
}

Model normed(const std::string& head, const std::string& node, const Shape& weight) {
  Model model = parse_model(
      fmt::format("g {} {{ [main] h = {}  y = BatchNormalization(h, gamma, beta, mean, var) }}", head, node),
      {{"w", weight}, {"b", {6}}, {"gamma", {6}}, {"beta", {6}}, {"mean", {6}}, {"var", {6}}});
  initializer(model, "var") = random_tensor({6}, 5, 0.5, 2);
  return model;
}

TEST(FoldChannelAffine, FoldsBatchNormIntoEachWeightLayout) {
  const std::string image = "(float[1,4,5,5] x) => (float[1,6,?,?] y)";
  const std::string rows = "(float[3,4] x) => (float[3,6] y)";
  for (const Model& model :
       {normed(image, "Conv(x, w, b)", {6, 4, 3, 3}), normed(image, "Conv<group=2>(x, w)", {6, 2, 1, 1}),
        normed(image, "ConvTranspose(x, w, b)", {4, 6, 2, 2}),
        normed(image, "ConvTranspose<group=2>(x, w)", {4, 3, 2, 2}), normed(rows, "Gemm(x, w, b)", {4, 6}),
        normed(rows, "Gemm<transB=1, alpha=2.0, beta=0.5>(x, w, b)", {6, 4})}) {
    const Model result = prepared(model);
    ASSERT_THAT(result.graph.nodes, SizeIs(1));
    EXPECT_EQ(result.graph.nodes.front().name, "main");
  }
}

TEST(FoldChannelAffine, FoldsConstantsForEachChannelButNotForEachColumn) {
  const std::string graph =
      "g (float[1,4,4,4] x) => (float[1,4,4,4] y) { c = Conv(x, w)  m = Mul(c, k)  y = Sub(m, s) }";
  EXPECT_THAT(prepared_ops(graph, {{"w", {4, 4, 1, 1}}, {"k", {4, 1, 1}}, {"s", {}}}), ElementsAre("Conv"));
  EXPECT_THAT(prepared_ops(graph, {{"w", {4, 4, 1, 1}}, {"k", {4}}, {"s", {}}}), ElementsAre("Conv", "Mul", "Sub"));
}

TEST(FoldChannelAffine, LeavesASharedWeightAndAnOutputAsTheyWere) {
  EXPECT_THAT(prepared_ops(R"(g (float[1,4,4,4] x) => (float[1,4,4,4] y, float[1,4,4,4] d, float[1,4,4,4] z) {
                  c = Conv(x, w)  y = Mul(c, k)  d = Conv(x, w)  z = Mul(d, k) })",
                           {{"w", {4, 4, 1, 1}}, {"k", {4, 1, 1}}}),
              ElementsAre("Conv", "Mul", "Conv", "Mul"));
}

TEST(FoldGemmScales, LeavesAlphaAndBetaAtOne) {
  const Model result =
      prepared(parse_model("g (float[3,4] x) => (float[3,6] y) { [fc] y = Gemm<alpha=2.0, beta=0.5>(x, w, b) }",
                           {{"w", {4, 6}}, {"b", {1, 6}}}));
  EXPECT_EQ(find_node(result, "fc").real("alpha", 1), 1);
  EXPECT_EQ(find_node(result, "fc").real("beta", 1), 1);
}

TEST(FuseMatMulAdd, MakesAGemmOfMatricesOnly) {
  const Weights weights{{"w", {4, 6}}, {"b", {6}}};
  EXPECT_THAT(prepared_ops("g (float[n,4] x) => (float[n,6] y) { m = MatMul(x, w)  y = Add(b, m) }", weights),
              ElementsAre("Gemm"));
  EXPECT_THAT(prepared_ops("g (float[2,3,4] x) => (float[2,3,6] y) { m = MatMul(x, w)  y = Add(m, b) }", weights),
              ElementsAre("MatMul", "Add"));
}

TEST(FoldPad, FoldsZerosButNotReflections) {
  const auto ops = [](std::string_view mode) {
    return prepared_ops(
        fmt::format(R"(g (float[1,2,5,5] x) => (float[1,2,?,?] y) <int64[8] pads = {{0,0,1,2,0,0,0,1}}> {{
        p = Pad<mode="{}">(x, pads)  y = Conv<pads=[1,0,0,0]>(p, w) }})",
                    mode),
        {{"w", {2, 2, 3, 3}}});
  };
  EXPECT_THAT(ops("constant"), ElementsAre("Conv"));
  EXPECT_THAT(ops("reflect"), ElementsAre("Pad", "Conv"));
}

TEST(FoldConstants, TurnsAComputedWeightIntoAConstant) {
  EXPECT_THAT(prepared_ops(R"(g (float[2,4] x) => (float[2,6] y) <int64[2] dims = {6,4}> {
      r = Reshape(w, dims)  t = Transpose(r)  n = Neg(t)  y = MatMul(x, n) })",
                           {{"w", {24}}}),
              ElementsAre("MatMul"));
}

TEST(FoldConstants, LeavesWhatWouldBloatTheFile) {
  EXPECT_THAT(
      prepared_ops(
          "g (float[1] x) => (float[500,500] y) <int64[2] dims = {500,500}> { e = Expand(w, dims)  y = Add(x, e) }",
          {{"w", {1}}}),
      ElementsAre("Expand", "Add"));
}

TEST(FoldConstants, FoldsALargeWeightThatIsPaddedOrRepeated) {
  for (const std::string wider : {"Concat<axis = 1>(w, w)", "Tile(w, twice)", "Pad(w, pads)"}) {
    EXPECT_THAT(
        prepared_ops("g (float[1,200] x) => (float[1,400] y) <int64[2] twice = {1,2}, int64[4] pads = {0,0,0,200}>"
                     "{ wide = " +
                         wider + "  y = MatMul(x, wide) }",
                     {{"w", {200, 200}}}),
        ElementsAre("MatMul"))
        << wider;
  }
}

TEST(FoldConstants, AddsNoMoreThanItsSpareBytes) {
  // Only d and e add no bytes, since each of them takes the place of its input.
  Model model = parse_model(R"(g (float[16] x) => (float[16] y) {
      a = Neg(w)  b = Abs(w)  c = Tanh(w)  d = Neg(v)  e = Tanh(d)  y = Sum(x, w, a, b, c, e) })",
                            {{"w", {16}}, {"v", {16}}});
  Editor editor(model);
  std::size_t spare_bytes = 130;
  Log log;
  fold_constants(editor, run_constants, spare_bytes, log);
  EXPECT_THAT(op_types(model), ElementsAre("Tanh", "Sum"));
  EXPECT_EQ(spare_bytes, 2);
}

TEST(FoldConstants, LeavesTheModelsOwnQuantization) {
  EXPECT_THAT(prepared_ops(R"(g (float[1,2] x) => (float[1,1] y) <int8[2,1] q = {3,-4}, float s = {0.5}> {
      w = DequantizeLinear(q, s)  y = MatMul(x, w) })"),
              ElementsAre("DequantizeLinear", "MatMul"));
}

TEST(FoldShapes, FoldsFixedSizesButNotOpenOnes) {
  const auto ops = [](int axis) {
    return prepared_ops(fmt::format(R"(g (float[n,4] x) => (float[n,4] y) <int64 axis = {{{}}}> {{
        s = Shape(x)  d = Gather(s, axis)  f = Cast<to=1>(d)  y = Div(x, f) }})",
                                    axis));
  };
  EXPECT_THAT(ops(1), ElementsAre("Div"));
  EXPECT_THAT(ops(0), ElementsAre("Shape", "Gather", "Cast", "Div"));
}

TEST(DropIdentities, KeepsTheOutputsName) {
  const Model result =
      prepared(parse_model("g (float[4] x) => (float[4] y) { a = Identity(x)  b = Relu(a)  c = Dropout(b)  d = "
                           "Cast<to=1>(c)  y = Identity(d) }"));
  EXPECT_THAT(op_types(result), ElementsAre("Relu"));
  EXPECT_EQ(result.graph.nodes.front().output(0), "y");
}

TEST(DropDeadNodes, KeepsWhatOnlyASubgraphReads) {
  const Model result = prepared(parse_model(R"(g (float[4] x, bool c) => (float[4] y) {
      dead = Mul(x, unused)  alive = Mul(x, w)
      y = If<then_branch = a () => (float[4] t) { t = Neg(alive) }, else_branch = b () => (float[4] e) { e = Abs(x) }>(c) })",
                                            {{"w", {4}}, {"unused", {4}}}));
  EXPECT_THAT(op_types(result), UnorderedElementsAre("Mul", "Neg", "Abs", "If"));
  EXPECT_THAT(result.graph.initializers, SizeIs(1));
}

TEST(InlineConstantIf, KeepsTheBranchThatIsTaken) {
  EXPECT_THAT(prepared_ops(R"(g (float[4] x) => (float[4] y) <bool c = {0}> {
      y = If<then_branch = a () => (float[4] t) { t = Neg(x) }, else_branch = b () => (float[4] e) { e = Abs(x) }>(c) })"),
              ElementsAre("Abs"));
}

TEST(FuseLayerNorm, FusesWhereTheOpsetHasTheOperator) {
  const std::string graph = R"(g (float[2,3,8] x) => (float[2,3,8] y) <float two = {2.0}, float eps = {0.001}> {
      m = ReduceMean<axes=[-1]>(x)  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean<axes=[-1]>(p)
      e = Add(v, eps)  s = Sqrt(e)  n = Div(d, s)  k = Mul(n, gamma)  y = Add(k, beta) })";
  const Weights weights{{"gamma", {8}}, {"beta", {8}}};
  EXPECT_THAT(prepared_ops(graph, weights, 17), ElementsAre("LayerNormalization"));
  EXPECT_THAT(prepared_ops(graph, weights, 14), SizeIs(9));
}

TEST(FuseGelu, FusesOnlyWithTheRightConstants) {
  const auto ops = [](double half) {
    return prepared_ops(
        fmt::format(
            R"(g (float[8] x) => (float[8] y) <float root = {{1.41421356}}, float one = {{1.0}}, float half = {{{}}}> {{
        d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half) }})",
            half),
        {}, 20);
  };
  EXPECT_THAT(ops(0.5), ElementsAre("Gelu"));
  EXPECT_THAT(ops(0.4), SizeIs(5));
}

TEST(FuseHardSigmoid, FusesTheGateAloneAndInAHardSwish) {
  const auto ops = [](std::string_view rest) {
    return prepared_ops(fmt::format(
        R"(g (float[64] u) => (float[64] y) <float zero = {{0.0}}, float three = {{3.0}}, float six = {{6.0}}> {{
        x = Mul(u, six)  a = Add(x, three)  c = Clip(a, zero, six)  {} }})",
        rest));
  };
  EXPECT_THAT(ops("y = Div(c, six)"), ElementsAre("Mul", "HardSigmoid"));
  EXPECT_THAT(ops("m = Mul(x, c)  y = Div(m, six)"), ElementsAre("Mul", "HardSigmoid", "Mul"));
  EXPECT_THAT(ops("y = Div(c, three)"), Not(Contains("HardSigmoid")));
}

TEST(FixRangeLimits, KeepsAFoldedLimitAScalar) {
  Log log;
  const Model model = prepare(parse_model(R"(g (int64 n) => (int64[?] y) <int64[1] first = {2}, int64 step = {1}> {
      start = Neg(first)  y = Range(start, n, step) })"),
                              {}, run_constants, log);
  EXPECT_EQ(run(model, {{"n", Tensor::scalar<std::int64_t>(1)}}).at(0), Tensor::vector<std::int64_t>({-2, -1, 0}));
}

TEST(Prepare, SkipsOptimizationWhenAsked) {
  Log log;
  EXPECT_EQ(op_types(prepare(perceptron(), {.optimization = false}, run_constants, log)), op_types(perceptron()));
}

}  // namespace
}  // namespace onnxquant
