#include <fmt/format.h>

#include <limits>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

TEST(Numbers, AMaskOfAnySizeSetsNoRangeHoweverItIsApplied) {
  for (const char* body :
       {"c = Conv(x, w)  p = Where(mask, zero, big)  a = Add(c, p)  s = Sigmoid(a)  y = Conv(s, w)",
        "c = Conv(x, w)  a = Where(mask, c, big)  s = Softmax(a)  y = Conv(s, w)",
        "c = Conv(x, w)  p = Where(mask, zero, big)  a = Add(c, p)  m = MaxPool<kernel_shape=[1,8]>(a)  y = Conv(m, w)",
        "c = Conv(x, w)  a = Add(c, channels)  y = Softmax<axis=1>(a)",
        "f = Flatten<axis=3>(x)  m = MatMul(f, v)  a = Add(m, columns)  s = Softmax(a)  y = Unsqueeze(s, front)"}) {
    for (const float big : {-1e4F, -1e9F, std::numeric_limits<float>::lowest(), -infinity}) {
      Model source = parse_model(fmt::format("g (float[1,4,6,8] x, bool[1,1,6,8] mask) => (float[1,?,?,?] y) <float "
                                             "zero = {{0.0}}, int64[2] front = {{0,1}}> {{ {} }}",
                                             body),
                                 {{"w", {4, 4, 1, 1}}, {"v", {8, 4}}, {"big", {}}, {"channels", {}}, {"columns", {}}});
      initializer(source, "big") = Tensor::scalar(big);
      initializer(source, "columns") = Tensor::vector<float>({0, big, 0, 0});
      initializer(source, "channels") = initializer(source, "columns").reshaped({4, 1, 1});
      SCOPED_TRACE(fmt::format("{} with {}", body, big));
      close_after(source, {}, 28);
      close_after(source, {.target = Target::cpu}, 26);
      close_after(source, {.target = Target::qnn}, 26);
      close_after(source, {.precision = Precision::fp16}, 50);
    }
  }
}

TEST(Numbers, AMaskThatNoSampleUsedStillMasks) {
  const Model source =
      parse_model(R"(g (float[2,8] x, int64[2,8] mask) => (float[2,8] y) <float one = {1.0}, float big = {-10000.0}> {
      keep = Cast<to=1>(mask)  drop = Sub(one, keep)  penalty = Mul(drop, big)  s = MatMul(x, w)  m = Add(s, penalty)  y = Softmax(m) })",
                  {{"w", {8, 8}}});
  Feed feed{{"x", random_tensor({2, 8}, 0)}, {"mask", Tensor::of({2, 8}, std::vector<std::int64_t>(16, 1))}};
  const Model model = quantized(source, {.target = Target::qnn}, {feed}).model;
  feed["mask"] = Tensor::of<std::int64_t>({2, 8}, {1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0});
  EXPECT_GT(sqnr_db(source, model, feed, /*fused=*/true), 30);
}

TEST(Numbers, AnInputWithNaNLeavesItsNodeInFloatAndSaysSo) {
  const Model source = parse_model(R"(g (float[4,16] x) => (float[4,16] y, float[4,16] z) {
      r = Sqrt(x)  [dirty] y = MatMul(r, w)  [clean] z = MatMul(x, w) })",
                                   {{"w", {16, 16}}});
  const Quantized outcome = quantized(source);
  EXPECT_TRUE(reads_dequantized(outcome.model, "clean", 0));
  EXPECT_THAT(outcome.result.warnings, ElementsAre(HasSubstr("'dirty' stays float: its input 'r' held NaN")));
}

TEST(Numbers, EmptyTensorsDoNotDisturbCalibration) {
  const Model source = parse_model("g (float[n,16] x) => (float[n,16] y) { [fc] y = MatMul(x, w) }", {{"w", {16, 16}}});
  const Feed full = random_feed(source, 1, {"n=9"});
  const Model model = quantized(source, {.method = Method::entropy}, {random_feed(source, 0, {"n=0"}), full}).model;
  EXPECT_EQ(dequantized_input(model, "fc", 0).scale,
            dequantized_input(quantized(source, {}, {full}).model, "fc", 0).scale);
}

TEST(Numbers, BiasesOfZeroAndTinyChannelsSurvive) {
  Model source =
      parse_model("g (float[1,2,4,4] x) => (float[1,4,4,4] y) { y = Conv(x, w, b) }", {{"w", {}}, {"b", {}}});
  initializer(source, "w") = Tensor::of<float>({4, 2, 1, 1}, {0.5F, -0.3F, 0, 0, 1e-12F, -1e-12F, 1e-39F, 0});
  initializer(source, "b") = Tensor::vector<float>({0, 1.5F, -2, 1});
  for (const Precision precision : {Precision::int8, Precision::int16})
    close_after(source, {.precision = precision, .per_channel = true}, 40);
}

TEST(Numbers, ArithmeticOnPositionsStaysExact) {
  Model source =
      parse_model(R"(g (float[n,16] x) => (float[n,16] y) <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
      s = Shape(x)  n = Gather(s, zero)  i = Range(zero, n, one)  f = Cast<to=1>(i)  p = Unsqueeze(f, last)
      [angles] a = MatMul(p, rates)  wave = Sin(a)  [project] e = MatMul(wave, v)  [fc] m = MatMul(x, w)  y = Add(m, e) })",
                  {{"w", {16, 16}}, {"v", {16, 16}}, {"rates", {1, 16}}});
  for (const auto& [options, least_db] :
       {std::pair{Options{}, 30}, {{.target = Target::qnn}, 28}, {{.precision = Precision::fp16}, 55}}) {
    const Quantized outcome = quantized(source, options, {random_feed(source, 0, {"n=300"})});
    EXPECT_EQ(outcome.result.quantized_nodes, 2U);
    EXPECT_GT(sqnr_db(source, outcome.model, random_feed(source, 1, {"n=3000"}), /*fused=*/true), least_db);
  }
}

TEST(Numbers, AFactorMadeOfSizesIsNotHeldToTheSamplesSize) {
  const Model source = parse_model(R"(g (float[1,4,4,n] x) => (float[1,4,4,n] y) <int64 last = {3}, float k = {1.0}> {
      c = Conv(x, w)  s = Shape(x)  n = Gather(s, last)  f = Cast<to=1>(n)  r = Div(k, f)  [scaled] m = Mul(c, r)  y = Conv(m, w) })",
                                   {{"w", {4, 4, 1, 1}}});
  const Model model = quantized(source).model;
  EXPECT_FALSE(reads_dequantized(model, "scaled", 1));
}

TEST(Numbers, PartsOfVeryDifferentRangesShareNoScale) {
  const Model source =
      parse_model(R"(g (float[1,4,6,6] x) => (float[1,4,6,6] boxes, float[1,4,6,6] scores) <float size = {640.0}> {
      a = Conv(x, w)  pixels = Mul(a, size)  b = Conv(x, v)  unit = Sigmoid(b)  both = Concat<axis=1>(pixels, unit)
      t = Transpose<perm=[0,1,3,2]>(both)  p, q = Split<axis=1>(t)  boxes = Conv(p, v)  scores = Conv(q, w) })",
                  {{"w", {4, 4, 1, 1}}, {"v", {4, 4, 1, 1}}});
  close_after(source, {}, 30);
  close_after(source, {.target = Target::qnn}, 30);
}

TEST(Numbers, ADivisorIsNotRoundedToZero) {
  close_after(parse_model(R"(g (float[1,4,6,6] x) => (float[1,4,6,6] y) <float eps = {0.001}> {
      c = Conv(x, w)  r = Relu(c)  e = Add(r, eps)  y = Log(e) })",
                          {{"w", {4, 4, 1, 1}}}),
              {.target = Target::qnn}, 20);
}

TEST(Numbers, NoRangeIsSpentBelowAHardSwishsFloor) {
  Model source = parse_model("g (float[1,4,6,6] x) => (float[1,4,6,6] y) { c = Conv(x, w)  [gate] y = HardSwish(c) }",
                             {{"w", {}}});
  initializer(source, "w") = random_tensor({4, 4, 1, 1}, 0, -20, 20);
  const Dequantized input = dequantized_input(close_after(source, {}, 35), "gate", 0);
  const float scale = input.scale.values<float>()[0];
  EXPECT_NEAR(static_cast<float>(to_integers(input.zero_point)[0]) * scale, 3, scale);
}

}  // namespace
}  // namespace onnxquant
