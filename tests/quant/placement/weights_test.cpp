// Each weight is found, wherever an exporter has put it, and is stored once.

#include <fmt/format.h>

#include "base/json/json_file.h"
#include "helpers/decoders.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/save.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

double size_ratio(const Model& result, const Model& source) {
  return static_cast<double>(serialize(result).size()) / static_cast<double>(serialize(source).size());
}

void expect_a_third(const Model& model, double least_db = 25) {
  for (const Options& options : {Options{}, Options{.target = Target::cpu}, Options{.precision = Precision::dynamic}})
    EXPECT_LT(size_ratio(close_after(model, options, least_db), model), 0.34);
}

TEST(Weights, OfFusedOperatorsAreStoredInIntegers) {
  expect_a_third(parse_model(R"(g (float[1, 6, 96] x) => (float[6, 96] y) {
      a = com.microsoft.Attention<num_heads=2>(x, packed, bias)  f = com.microsoft.FusedMatMul<transB=1>(a, w)
      rows = Flatten<axis=2>(f)  y = com.microsoft.FusedGemm<activation="Relu">(rows, v) })",
                             {{"packed", {96, 288}}, {"bias", {288}}, {"w", {96, 96}}, {"v", {96, 96}}}),
                 15);
}

TEST(Weights, OfEinsumAreStoredInIntegersOnEitherSide) {
  expect_a_third(parse_model(R"(g (float[4, 128] x) => (float[4, 128] y) {
      h = Einsum<equation="bd,dhk->bhk">(x, heads)  y = Einsum<equation="dhk,bhk->bd">(back, h) })",
                             {{"heads", {128, 4, 32}}, {"back", {128, 4, 32}}}));
}

TEST(Weights, OfStackedExpertsAreStoredInIntegers) {
  expect_a_third(parse_model(R"(g (float[3, 2, 64] x, int64[3] route) => (float[3, 2, 96] y) {
      chosen = Gather(experts, route)  y = MatMul(x, chosen) })",
                             {{"experts", {6, 64, 96}}}));
}

TEST(Weights, OfAFusedMixtureOfExpertsAreStoredInIntegers) {
  expect_a_third(parse_model(R"(g (float[5, 64] x, float[5, 4] route) => (float[5, 64] y) {
      y = com.microsoft.MoE<k=4, activation_type="relu">(x, route, up, , down) })",
                             {{"up", {4, 96, 64}}, {"down", {4, 64, 96}}}));
}

TEST(Weights, ThatAreComputedFromConstantsAreFolded) {
  expect_a_third(parse_model(R"(g (float[2, 192] x) => (float[2, 192] y) {
      change = MatMul(down, up)  sum = Add(base, change)  w = Transpose(sum)  y = MatMul(x, w) })",
                             {{"base", {192, 192}}, {"down", {192, 2}}, {"up", {2, 192}}}));
}

TEST(Weights, FromQuantizationAwareTrainingKeepTheirRangesAndBecomeIntegers) {
  const Model model = parse_model(R"(g (float[2, 128] x) => (float[2, 128] y)
      <float step = {0.01}, uint8 middle = {128}, int8 zero = {0}> {
      xq = QuantizeLinear(x, step, middle)  xd = DequantizeLinear(xq, step, middle)
      wq = QuantizeLinear(w, step, zero)  wd = DequantizeLinear(wq, step, zero)  [fc] y = MatMul(xd, wd) })",
                                  {{"w", {128, 128}}});
  const Model result = close_after(model, {}, 80);
  EXPECT_LT(size_ratio(result, model), 0.3);
  const Dequantized weight = dequantized_input(result, "fc", 1);
  EXPECT_EQ(weight.values.value().type(), ElementType::int8);
  EXPECT_THAT(to_floats(weight.scale), ElementsAre(0.01F));
}

TEST(Weights, ThatStayFloatAreNamedWithTheReason) {
  const Model model = parse_model(R"(g (float[512, 1024] x) => (float[512, 8] y) {
      [shift] h = Add(x, offsets)  y = MatMul(h, w) })",
                                  {{"offsets", {512, 1024}}, {"w", {1024, 8}}});
  const auto named = quantized(model, {.precision = Precision::dynamic}, {random_feed(model)}).result.float_nodes;
  ASSERT_THAT(named, SizeIs(1));
  EXPECT_EQ(named[0].name, "shift");
  EXPECT_THAT(named[0].reason, HasSubstr("offsets"));
}

TEST(Weights, ThatAreTiedThroughATransposeAreStoredOnce) {
  expect_a_third(parse_model(R"(g (int64[1, 5] ids) => (float[1, 5, 1500] y) {
      rows = Gather(table, ids)  h = Tanh(rows)  turned = Transpose(table)  y = MatMul(h, turned) })",
                             {{"table", {1500, 64}}}));
}

TEST(Weights, ThatTwoBranchesReadAreStoredOnce) {
  const Model model = parse_model(R"(g (float[2, 256] x, bool first) => (float[2, 256] y) {
      y = If(first) <then_branch = a () => (float[2, 256] p) { p = MatMul(x, w) },
                     else_branch = b () => (float[2, 256] q) { n = Neg(x)  q = MatMul(n, w) }> })",
                                  {{"w", {256, 256}}});
  expect_a_third(model);
  for (const WeightForm form : {WeightForm::qdq, WeightForm::nbits})
    EXPECT_LT(size_ratio(close_after(model, {.precision = Precision::int4, .weight_form = form}, 18), model), 0.16);
}

TEST(Weights, OfAHalfPrecisionModelNeverGrow) {
  const Model model = in_type(parse_model(R"(g (float[64, 128] x) => (float[64, 128] y) {
      h = Mul(x, gains)  [kept] k = MatMul(h, v)  y = MatMul(k, w) })",
                                          {{"gains", {64, 128}}, {"v", {128, 128}}, {"w", {128, 128}}}),
                              ElementType::float16);
  EXPECT_LT(size_ratio(close_after(model, {.exclude_nodes = {"kept"}}, 25), model), 0.9);
  const Folder folder;
  folder.save("m.onnx",
              in_type(parse_model("g (float[64, 128] x) => (float[64, 128] y) { h = Mul(x, gains)  y = MatMul(h, w) }",
                                  {{"gains", {64, 128}}, {"w", {128, 128}}}),
                      ElementType::bfloat16));
  const auto finished = folder.quantize("-m m.onnx");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_LT(folder.read("m_qdq.onnx").size(), folder.read("m.onnx").size() * 3 / 4);
}

}  // namespace
}  // namespace onnxquant
