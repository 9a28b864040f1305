#include <fmt/format.h>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

const Options per_channel{.per_channel = true};

TEST(Structures, BothBranchesAreQuantizedOverOuterWeightsAndValues) {
  const Model source = parse_model(R"(g (float[8,16] x, bool c) => (float[8,16] y) {
      [stem] s = MatMul(x, w)  h = Relu(s)
      y = If<then_branch = a () => (float[8,16] t) { [then] t = MatMul(h, w) },
             else_branch = b () => (float[8,16] e) { n = Neg(h)  [else] e = MatMul(n, v) }>(c) })",
                                   {{"w", {16, 16}}, {"v", {16, 16}}});
  const Model model = close_after(source, {}, 30);
  for (const char* node : {"stem", "then", "else"})
    EXPECT_TRUE(reads_dequantized(model, node, 0) && reads_dequantized(model, node, 1)) << node;

  Feed feed = random_feed(source);
  feed["c"] = from_integers(ElementType::boolean, {}, std::vector<std::int64_t>{0});
  const Quantized one_sided = quantized(source, {}, {feed});
  EXPECT_FALSE(reads_dequantized(one_sided.model, "then", 0));
  EXPECT_THAT(one_sided.result.warnings, ElementsAre(HasSubstr("'then' stays float: its branch never ran")));
  const auto is_float_matrix = [](const auto& constant) {
    return constant.tensor.rank() == 2 && is_floating(constant.tensor.type()) && constant.tensor.size() > 16;
  };
  for_each_graph(one_sided.model.graph,
                 [&](const Graph& graph) { EXPECT_TRUE(std::ranges::none_of(graph.initializers, is_float_matrix)); });
  feed["c"] = from_integers(ElementType::boolean, {}, std::vector<std::int64_t>{1});
  EXPECT_GT(sqnr_db(source, one_sided.model, feed), 25);
}

TEST(Structures, LoopAndScanBodiesAreQuantized) {
  for (const char* graph : {R"(g (float[4,16] x) => (float[4,16] y) <int64 turns = {3}, bool yes = {1}> {
          y = Loop<body = b (int64 i, bool go, float[4,16] state) => (bool on, float[4,16] next) {
              on = Identity(go)  [step] m = MatMul(state, w)  a = Add(m, x)  next = Tanh(a) }>(turns, yes, x) })",
                            R"(g (float[5,4,16] x, float[4,16] first) => (float[4,16] last, float[5,4,16] y) {
          last, y = Scan<num_scan_inputs=1, body = b (float[4,16] state, float[4,16] item) => (float[4,16] next, float[4,16] out) {
              [step] out = MatMul(item, w)  next = Add(state, out) }>(first, x) })"}) {
    const Model source = parse_model(graph, {{"w", {16, 16}}});
    EXPECT_TRUE(reads_dequantized(close_after(source, {}, 30), "step", 0));
    close_after(source, {.precision = Precision::fp16}, 55);
    close_after(source, {.precision = Precision::int4}, 15);
    close_after(source, {.precision = Precision::dynamic}, 30);
  }
}

TEST(Structures, InlinedNodesAreNamedAfterTheirCalls) {
  const Model source = parse_model(
      R"(g (float[8,16] x) => (float[8,16] y) { [first] h = local.Block(x, w)  [second] y = local.Block(h, v) }
      <domain: "local", opset_import: ["": 17, "local": 1]> Block (a, k) => (b) { [dense] m = local.Dense(a, k)  b = Tanh(m) }
      <domain: "local", opset_import: ["": 17]> Dense (a, k) => (b) { [fc] b = MatMul(a, k) })",
      {{"w", {16, 16}}, {"v", {16, 16}}});
  const Model model = close_after(source, {.exclude_nodes = {"first/*"}}, 30);
  EXPECT_FALSE(reads_dequantized(model, "first/dense/fc", 1));
  EXPECT_TRUE(reads_dequantized(model, "second/dense/fc", 1));
}

TEST(Structures, ASharedWeightIsStoredOnceAndASharedBiasForEachInputScale) {
  const Model model =
      close_after(parse_model(R"(g (float[1,4,6,6] x) => (float[1,8,4,4] y, float[1,8,4,4] z) <float k = {30.0}> {
      [near] y = Conv(x, w, b)  big = Mul(x, k)  [far] z = Conv(big, w, b) })",
                              {{"w", {8, 4, 3, 3}}, {"b", {8}}}),
                  {}, 30);
  EXPECT_EQ(find_node(model, "near").input(1), find_node(model, "far").input(1));
  EXPECT_NEAR(dequantized_input(model, "far", 2).scale.values<float>()[0] /
                  dequantized_input(model, "near", 2).scale.values<float>()[0],
              30, 0.01);
}

TEST(Structures, ATiedEmbeddingLeavesNoFloatCopy) {
  const Model source = parse_model(R"(g (int64[1,6] ids) => (float[1,6,100] y) {
      e = Gather(table, ids)  t = Tanh(e)  k = Transpose(table)  y = MatMul(t, k) })",
                                   {{"table", {100, 16}}});
  for (const Options& options : {Options{}, per_channel}) {
    const Model model = close_after(source, options, 30);
    for (const Initializer& stored : model.graph.initializers)
      EXPECT_TRUE(stored.tensor.size() <= 100 || is_integer(stored.tensor.type())) << stored.name;
  }
}

TEST(Structures, WeightsBehindConstantCastAndReshapeAreWeights) {
  Model source = parse_model(R"(g (float[8,16] x) => (float[8,4] y) {
      dims = Constant<value_ints=[16,4]>()  c = Cast<to=1>(w)  r = Reshape(c, dims)  [fc] y = MatMul(x, r) })",
                             {{"w", {64}}});
  initializer(source, "w") = to_float16(initializer(source, "w"));
  EXPECT_TRUE(dequantized_input(close_after(source, {}, 30), "fc", 1).values);
}

TEST(Structures, TakenNamesAndOutputsUsedInsideSurvive) {
  close_after(parse_model(R"(g (float[1,4,6,6] x) => (float[1,4,6,6] x_quantized, float[1,4,6,6] y, float[1,4,6,6] x) {
      x_quantized = Conv(x, x_scale)  x_dequantized = Relu(x_quantized)  y = Conv(x_dequantized, x_zero_point) })",
                          {{"x_scale", {4, 4, 1, 1}}, {"x_zero_point", {4, 4, 1, 1}}}),
              {}, 30);
}

TEST(Structures, LayersBehindAContribOperatorAreConverted) {
  const Model source = parse_model(R"(g (float[1,8,16] x) => (float[1,8,16] y) {
      m = MatMul(x, w)  a = com.microsoft.BiasGelu(m, b)  [behind] y = MatMul(a, v) })",
                                   {{"w", {16, 32}}, {"b", {32}}, {"v", {32, 16}}});
  EXPECT_TRUE(reads_dequantized(close_after(source, {}, 30), "behind", 0));
  EXPECT_EQ(quantized(source, {.precision = Precision::fp16}).result.quantized_nodes, 2U);
}

TEST(Structures, AFloat16SourceKeepsItsIoTypesAndRunsInIntegers) {
  Model source =
      parse_model("g (float16[8,16] x) => (float16[8,16] y, float16[16] b) { m = MatMul(x, w)  y = Add(m, b) }",
                  {{"w", {16, 16}}, {"b", {16}}});
  for (Initializer& stored : source.graph.initializers) stored.tensor = to_float16(stored.tensor);
  EXPECT_THAT(executed_op_types(close_after(source, {}, 30)), Contains("QGemm"));
}

TEST(Structures, QuantizingAgainOnlyAddsWhatWasLeft) {
  const Model partly = quantized(residual_net(), {.early_stop = 2}).model;
  const Quantized whole = quantized(partly);
  EXPECT_EQ(whole.result.quantized_nodes, 2U);
  EXPECT_EQ(dequantized_input(whole.model, "stem", 1).values, dequantized_input(partly, "stem", 1).values);
  EXPECT_GT(sqnr_db(residual_net(), whole.model, random_feed(partly), /*fused=*/true), 26);
  EXPECT_EQ(op_types(quantized(whole.model).model), op_types(whole.model));
}

TEST(Structures, AttributesThatBreakTheRuntimesIntegerPathAreAvoided) {
  for (const char* middle : {"{ a = Conv(x, w)  b = AveragePool<kernel_shape=[2,2], dilations=[1,1]>(a)",
                             "{ a = Conv(x, w)  b = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(a)",
                             R"(<float[2] s = {2,2}> { a = Conv(x, w)  b = Resize<mode="linear", axes=[2,3]>(a, , s))",
                             "<int64[2] s = {9,7}> { a = Conv(x, w)  b = Resize<axes=[3,2]>(a, , , s)"}) {
    close_after(parse_model(fmt::format("g (float[1,4,6,6] x) => (float[1,4,?,?] y) {}  y = Conv(b, w) }}", middle),
                            {{"w", {4, 4, 1, 1}}}, 19),
                {}, 25);
  }
}

TEST(Layouts, EachWeightHasAScaleForEachOutputChannel) {
  struct Layout {
    const char* graph;
    Shape weight;
    std::int64_t axis;
  };
  for (const auto& [graph, weight, axis] : std::vector<Layout>{
           {"(float[1,4,9] x) => (float[1,6,7] y) { [n] y = Conv(x, w) }", {6, 4, 3}, 0},
           {"(float[1,4,3,3,3] x) => (float[1,6,2,2,2] y) { [n] y = Conv<group=2>(x, w, b) }", {6, 2, 2, 2, 2}, 0},
           {"(float[1,4,3,3] x) => (float[1,6,4,4] y) { [n] y = ConvTranspose(x, w, b) }", {4, 6, 2, 2}, 1},
           {"(float[1,4,3,3] x) => (float[1,6,4,4] y) { [n] y = ConvTranspose<group=2>(x, w, b) }", {4, 3, 2, 2}, 1},
           {"(float[1,6,3,3] x) => (float[1,6,4,4] y) { [n] y = ConvTranspose<group=6>(x, w, b) }", {6, 1, 2, 2}, 0},
           {"(float[8,5] x) => (float[5,6] y) { [n] y = Gemm<transA=1, alpha=2.0>(x, w, b) }", {8, 6}, 1},
           {"(float[5,8] x) => (float[5,6] y) { [n] y = Gemm<transB=1, beta=0.5>(x, w, b) }", {6, 8}, 0},
           {"(float[8,6] x) => (float[5,6] y) { [n] y = Gemm<transA=1>(w, x, b) }", {8, 5}, 1},
           {"(float[2,5,8] x) => (float[2,5,6] y) { [n] y = MatMul(x, w) }", {2, 8, 6}, 2},
           {"(float[2,8,6] x) => (float[2,5,6] y) { [n] y = MatMul(w, x) }", {5, 8}, 0}}) {
    SCOPED_TRACE(graph);
    const Model source = parse_model(fmt::format("g {}", graph), {{"w", weight}, {"b", {6}}});
    const Dequantized stored =
        dequantized_input(close_after(source, per_channel, 30), "n", find_node(source, "n").input(0) == "w" ? 0 : 1);
    EXPECT_EQ(stored.axis, axis);
    EXPECT_EQ(stored.scale.shape(), Shape{weight[axis]});
    close_after(source, {.skip_optimization = true, .per_channel = true}, 30);
    close_after(source, {.precision = Precision::int4}, 15);
    close_after(source, {.precision = Precision::fp8}, 20);
    close_after(source, {.skip_optimization = true, .precision = Precision::dynamic, .per_channel = true}, 30);
    close_after(source, {.target = Target::qnn}, 28);
    close_after(source, {.target = Target::tensorrt, .reduce_range = true, .method = Method::minmax}, 28);
  }
}

TEST(Layouts, RecurrentWeightsAreStoredQuantized) {
  for (const auto& [op, gates] : {std::pair{"LSTM", 4}, {"GRU", 3}, {"RNN", 1}}) {
    const Model source = parse_model(fmt::format(R"(g (float[5,1,12] x) => (float[2,1,8] last) {{
        [n] "", last = {}<hidden_size=8, direction="bidirectional">(x, w, r) }})",
                                                 op),
                                     {{"w", {2, 8L * gates, 12}}, {"r", {2, 8L * gates, 8}}});
    const Model model = close_after(source, per_channel, 35);
    for (const std::size_t input : {1U, 2U})
      EXPECT_EQ(dequantized_input(model, "n", input).scale.shape(), Shape{8L * gates});
  }
}

}  // namespace
}  // namespace onnxquant
