// Models that are right on their samples, and must also be right on inputs unlike them.

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/ops/levels.h"
#include "model/ops/state.h"
#include "model/passes/prepare.h"
#include "model/tensor/convert.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

Tensor filled_with(const Shape& shape, float value) {
  return Tensor::of(shape, std::vector(element_count(shape), value));
}

std::vector<std::string> found_in(const std::string& graph, const Weights& weights,
                                  HashSet<std::string> (*find)(const GraphIndex&)) {
  Log log;
  const Model model = prepare(parse_model(graph, weights), {}, run_constants, log);
  const HashSet<std::string> names = find(GraphIndex(model));
  return {names.begin(), names.end()};
}

TEST(UnseenInputs, ACacheThatOnlyGrowsIsNoState) {
  const Model model = parse_model(R"(g (float[1,8] x, float[n,8] past_first, float[n,8] past_second)
      => (float[1,8] y, float[m,8] first_kept, float[m,8] second_kept) {
      a = MatMul(x, u)  first_kept = Concat<axis=0>(past_first, a)  seen = ReduceMean<axes=[0]>(first_kept)
      h = Add(x, seen)  b = MatMul(h, v)  second_kept = Concat<axis=0>(past_second, b)
      y = ReduceMean<axes=[0]>(second_kept) })",
                                  {{"u", {8, 8}}, {"v", {8, 8}}});
  EXPECT_THAT(find_state(GraphIndex(model)), IsEmpty());
}

TEST(UnseenInputs, ALastActivationCanGiveTheAnswerThatNoSampleGave) {
  // The score is high only if all features are, and none leaves its usual range then.
  for (const std::string ending :
       {"y = Sigmoid(l)", "y = Tanh(l)", "f = Flatten(l)  s = Sigmoid(f)  y = Identity(s)"}) {
    Model model =
        parse_model("g (float[1,64,1] x) => (float[1,1] y) { c = Conv(x, w, b)  l = Flatten(c)  " + ending + " }",
                    {{"w", {1, 64, 1}}, {"b", {1}}});
    initializer(model, "w") = filled_with({1, 64, 1}, 1);
    initializer(model, "b") = filled_with({1}, -32);
    for (const Options& options :
         {Options{}, Options{.target = Target::qnn},
          Options{.target = Target::qnn, .precision = Precision::w8a16, .method = Method::mse}})
      EXPECT_GT(to_floats(run(quantized(model, options).model, {{"x", filled_with({1, 64, 1}, 0.9F)}})[0])[0], 0.9)
          << ending;
  }
}

TEST(UnseenInputs, ASoftmaxLeavesRoomAboveTheUsualWinner) {
  Model model = parse_model("g (float[1,64] x) => (float[1,2] y) { l = Gemm<transB=1>(x, w, b)  y = Softmax(l) }",
                            {{"w", {2, 64}}, {"b", {2}}});
  std::vector<float> weights(64, 0);
  weights.resize(128, 1);
  initializer(model, "w") = Tensor::of({2, 64}, weights);
  initializer(model, "b") = Tensor::vector(std::vector{0.0F, -32.0F});
  EXPECT_GT(to_floats(run(quantized(model, {.target = Target::qnn}).model, {{"x", filled_with({1, 64}, 0.9F)}})[0])[1],
            0.9);
}

TEST(UnseenInputs, FiltersBeforeANormHearAQuietInput) {
  for (const std::string norm :
       {"n = InstanceNormalization<epsilon=1e-12>(h, gain, shift)", "n = LpNormalization<axis=1>(h)",
        "a = Abs(h)  p = MaxPool<kernel_shape=[1]>(a)  n = InstanceNormalization<epsilon=1e-12>(p, gain, shift)",
        "q = Mul(h, h)  m = ReduceMean<axes=[1]>(q)  r = Sqrt(m)  n = Div(h, r)"}) {
    const Model model = parse_model("g (float[1,1,400] x) => (float[1,8,47] y) { h = Conv<strides=[8]>(x, bank)  " +
                                        norm + "  [last] y = Conv(n, w) }",
                                    {{"bank", {16, 1, 16}}, {"gain", {16}}, {"shift", {16}}, {"w", {8, 16, 3}}});
    const Model result = quantized(model).model;
    EXPECT_GT(sqnr_db(model, result, {{"x", random_tensor({1, 1, 400}, 7, -0.01, 0.01)}}), 25) << norm;
    EXPECT_TRUE(reads_dequantized(result, "last", 0)) << norm;
  }
}

TEST(UnseenInputs, ADeepNetworkThatEndsInANormKeepsItsIntegers) {
  EXPECT_THAT(found_in(R"(g (float[1,8] x) => (float[1,8] y) {
      a = MatMul(x, w)  b = Relu(a)  c = MatMul(b, w)  d = Relu(c)  e = MatMul(d, w)  y = LpNormalization(e) })",
                       {{"w", {8, 8}}}, find_level_free_tensors),
              IsEmpty());
}

TEST(UnseenInputs, ASumOverAnOpenLengthGrowsUntilItIsDivided) {
  const std::string start =
      "g (float[1,time,8] x, float[1,time,1] mask) => (float[1,8] y) <int64[1] axis = {1}> { h = MatMul(x, w)  ";
  const auto growing = [&](const std::string& rest) {
    return found_in(start + rest + " }", {{"w", {8, 8}}}, find_growing_tensors);
  };
  EXPECT_THAT(growing("m = Mul(h, mask)  s = ReduceSum<keepdims=0>(m, axis)  c = ReduceSum<keepdims=0>(mask, axis)  p "
                      "= Div(s, c)  y = MatMul(p, w)"),
              testing::UnorderedElementsAre("s", "c"));
  EXPECT_THAT(growing("s = ReduceSum<keepdims=0>(h, axis)  y = MatMul(s, w)"), testing::UnorderedElementsAre("s", "y"));
  EXPECT_THAT(growing("a = Softmax<axis=1>(h)  m = Mul(a, h)  s = ReduceSum<keepdims=0>(m, axis)  y = MatMul(s, w)"),
              IsEmpty());
  EXPECT_THAT(growing("t = Transpose<perm=[0,2,1]>(h)  l = MatMul(h, t)  a = Softmax(l)  v = MatMul(a, h)  y = "
                      "ReduceMean<axes=[1], keepdims=0>(v)"),
              IsEmpty());

  const Model model = parse_model(start + "s = ReduceSum<keepdims=0>(h, axis)  y = MatMul(s, w) }", {{"w", {8, 8}}});
  EXPECT_GT(sqnr_db(model, quantized(model).model,
                    {{"x", random_tensor({1, 4000, 8}, 3, 0, 0.9)}, {"mask", filled_with({1, 4000, 1}, 1)}}),
            25);
}

TEST(UnseenInputs, AStateKeepsItsSmallSteps) {
  const Model model = parse_model(
      R"(g (float[1,8,4] x, float[1,8,4] memory) => (float[1,8,4] y, float[1,8,4] later) <float keep = {0.995}, float take = {0.005}> {
      c = Conv(x, w)  taken = Mul(c, take)  [decay] kept = Mul(memory, keep)  [update] later = Add(kept, taken)  [last] y = Conv(later, w) })",
      {{"w", {8, 8, 1}}});
  const std::vector<StatePair> state = find_state(GraphIndex(model));
  ASSERT_EQ(state.size(), 1);
  EXPECT_THAT(state[0].carriers, testing::UnorderedElementsAre("memory", "kept", "later"));
  const Model result = quantized(model).model;
  EXPECT_FALSE(reads_dequantized(result, "update", 0));
  EXPECT_TRUE(reads_dequantized(result, "last", 0));
  EXPECT_EQ(dequantized_input(quantized(model, {.target = Target::qnn}).model, "update", 0).zero_point.type(),
            ElementType::uint16);
}

TEST(UnseenInputs, AnNpuGivesNoRangeToACellStateNorToSquaresBeforeARoot) {
  const Model model = parse_model(
      R"(g (float[1,1,4] x, float[1,1,4] h, float[1,4] c) => (float[1,1,1,4] y, float[1,4] next) <int64[1] axis = {0}> {
      a = MatMul(x, w)  b = MatMul(x, v)  aa = Mul(a, a)  bb = Mul(b, b)  [power] p = Add(aa, bb)  m = Sqrt(p)
      [enter] cell = Unsqueeze(c, axis)  y, hidden, later = LSTM<hidden_size=4>(m, gates, turns, , , h, cell)
      [leave] next = Squeeze(later, axis) })",
      {{"w", {4, 4}}, {"v", {4, 4}}, {"gates", {1, 16, 4}}, {"turns", {1, 16, 4}}});
  const Model result = quantized(model, {.target = Target::qnn}).model;
  for (const char* node : {"power", "enter", "leave"}) EXPECT_FALSE(reads_dequantized(result, node, 0)) << node;
}

TEST(UnseenInputs, ATableWithAFewLongRowsHasAScaleForEachRow) {
  Model model =
      parse_model("g (int64[1,4] ids) => (float[1,4,32] y) { y = Gather(table, ids) }", {{"table", {200, 32}}});
  std::vector<float> values = to_floats(initializer(model, "table"));
  for (std::size_t at = 0; at < 64; ++at) values[at] *= 100;
  initializer(model, "table") = Tensor::of({200, 32}, values);
  const Feed feed{{"ids", Tensor::of({1, 4}, Shape{5, 50, 100, 199})}};
  EXPECT_GT(sqnr_db(model, quantized(model, {.target = Target::portable}, {feed}).model, feed), 40);
}

TEST(UnseenInputs, APoolingWindowMayHangOverTheEdge) {
  const Model model = parse_model(R"(g (float[1,8,h,w] x) => (float[1,8,a,b] y) {
      c = Conv(x, u)  p = AveragePool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1, count_include_pad=1>(c)  y = Conv(p, u) })",
                                  {{"u", {8, 8, 1, 1}}}, 19);
  const Model result = quantized(model).model;
  EXPECT_GT(sqnr_db(model, result, {{"x", random_tensor({1, 8, 3, 3}, 3)}}, /*fused=*/true), 25);
}

TEST(UnseenInputs, AnNpuGetsWholeNormsSmallTablesAndFloatSpectra) {
  const Options npu{.target = Target::qnn, .precision = Precision::w8a16};
  const Model text = parse_model(R"(g (int64[1,4] ids) => (float[1,4,32] y) <float two = {2}, float epsilon = {1e-6}> {
      [lookup] h = Gather(table, ids)  q = Pow(h, two)  m = ReduceMean<axes=[-1]>(q)  e = Add(m, epsilon)  r = Sqrt(e)
      i = Reciprocal(r)  n = Mul(h, i)  s = Mul(n, gain)  y = MatMul(s, w) })",
                                 {{"table", {200, 32}}, {"gain", {32}}, {"w", {32, 32}}});
  const Model result = close_after(text, npu, 30);
  EXPECT_THAT(op_types(result), Contains("RMSNormalization"));
  EXPECT_THAT(op_types(result), Not(Contains("Pow")));
  EXPECT_EQ(dequantized_input(result, "lookup", 0).values->type(), ElementType::uint16);

  const Model sound = parse_model(R"(g (float[1,1,64] x) => (float[1,8,7] y) <float floor = {1e-10}> {
      [filters] h = Conv<strides=[8]>(x, bank)  q = Mul(h, h)  p = Add(q, floor)  l = Log(p)  y = Conv(l, w) })",
                                  {{"bank", {16, 1, 16}}, {"w", {8, 16, 1}}});
  EXPECT_FALSE(reads_dequantized(close_after(sound, npu, 30), "filters", 0));
}

TEST(StoredWeights, KeepAllEightBitsAndAreSigned) {
  const Model model =
      parse_model("g (float[1,8,4,4] x) => (float[1,8,5,5] y) { [up] y = ConvTranspose(x, w) }", {{"w", {8, 8, 2, 2}}});
  EXPECT_GT(
      std::ranges::max(to_floats(*dequantized_input(quantized(model, {.target = Target::cpu}).model, "up", 1).values)),
      100);

  // OpenCV 4 misreads an unsigned weight behind a Cast.
  const Model result = close_after(perceptron(), {.precision = Precision::int8, .float_where_faster = true}, 35);
  for (const Initializer& stored : result.graph.initializers)
    EXPECT_NE(stored.tensor.type(), ElementType::uint8) << stored.name;
}

TEST(StoredWeights, FiltersInBlocksAreRestoredWhenTheModelLoads) {
  const Model model =
      parse_model("g (float[1,40,4,4] x) => (float[1,8,2,2] y) { y = Conv(x, w) }", {{"w", {8, 40, 3, 3}}});
  for (const IntegerType type : {IntegerType::int8, IntegerType::uint8}) {
    const Model result = close_after(model,
                                     {.target = Target::portable,
                                      .precision = Precision::w8a32,
                                      .weight_type = type,
                                      .weight_symmetric = type == IntegerType::int8},
                                     40);
    EXPECT_EQ(result.opset(), model.opset());
    EXPECT_THAT(executed_op_types(result), Not(Contains(testing::AnyOf("Cast", "Expand", "DequantizeLinear"))));
  }
}

}  // namespace
}  // namespace onnxquant
