#include <fmt/format.h>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "quant/lowering/lowered.h"
#include "quant/lowering/lowering.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

// Returns the operators that the runtime executes for the fast form, which must compute what `source` does.
std::vector<std::string> kernels_of_fast_form(const Model& source) {
  return executed_op_types(lowered_exactly(source, use_fast_float_forms, random_feed(source)));
}

TEST(FloatForms, APReluIsExactForAnySlope) {
  Model model = parse_model("g (float[1,3,4,4] x) => (float[1,3,4,4] y) { y = PRelu(x, a) }", {{"a", {3, 1, 1}}});
  for (const float steepest : {0.5F, 1.0F, 2.5F}) {
    initializer(model, "a") = Tensor::of<float>({3, 1, 1}, {-1.5F, 0, steepest});
    EXPECT_THAT(kernels_of_fast_form(model), Not(Contains("PRelu"))) << steepest;
  }
}

TEST(FloatForms, ASoftmaxOverChannelsIsSpelledOut) {
  for (const std::int64_t opset : {13, 18}) {
    for (const char* nodes : {"y = Softmax<axis=1>(s)", "y = Softmax<axis=-3>(s)",
                              "t = Transpose<perm=[0,3,2,1]>(s)  p = Softmax(t)  y = Transpose<perm=[0,3,2,1]>(p)"}) {
      // Without its maximum taken off, such a score would overflow.
      const Model model = parse_model(
          fmt::format("g (float[2,5,8,9] x) => (float[2,5,8,9] y) <float k = {{200}}> {{ s = Mul(x, k)  {} }}", nodes),
          {}, opset);
      EXPECT_THAT(kernels_of_fast_form(model), AllOf(Not(Contains("Softmax")), Not(Contains("Transpose")))) << nodes;
    }
  }
}

TEST(FloatForms, ASoftmaxAlongShortRowsStays) {
  for (const char* axis : {"2", "3"}) {
    const Model model =
        parse_model(fmt::format("g (float[2,5,8,9] x) => (float[2,5,8,9] y) {{ y = Softmax<axis={}>(x) }}", axis));
    EXPECT_THAT(kernels_of_fast_form(model), Contains("Softmax"));
  }
}

Model narrow_conv(const std::string& attributes, const Shape& filters, const std::string& output) {
  return parse_model(
      fmt::format("g (float[n,16,64,64] x) => (float[n,{}] y) {{ y = Conv<{}>(x, w, b) }}", output, attributes),
      {{"w", filters}, {"b", {filters[0]}}});
}

TEST(FloatForms, ANarrowConvComputesSeveralColumnsAtOnce) {
  for (const Model& model : {narrow_conv("pads=[1,1,1,1]", {1, 16, 3, 3}, "1,64,64"),
                             narrow_conv("pads=[0,3,2,1], strides=[1,2]", {3, 16, 3, 6}, "3,64,32"),
                             narrow_conv("dilations=[2,1]", {8, 16, 2, 11}, "8,62,54")})
    EXPECT_THAT(kernels_of_fast_form(model), AllOf(Contains("Transpose"), Not(Contains("Pad"))));
}

TEST(FloatForms, OtherConvsStay) {
  for (const Model& model : {narrow_conv("pads=[1,1,1,0]", {1, 16, 3, 3}, "1,64,63"),
                             narrow_conv("dilations=[1,2]", {1, 16, 3, 3}, "1,62,60"),
                             narrow_conv("pads=[1,1,1,1]", {16, 16, 3, 3}, "16,64,64")})
    EXPECT_THAT(kernels_of_fast_form(model), Not(Contains("Transpose")));
}

TEST(FloatForms, AStaleOutputSizeIsNotBelieved) {
  const Model model = parse_model("g (float[1,16,h,w] x) => (float[1,1,64,64] y) { y = Conv<pads=[1,1,1,1]>(x, k) }",
                                  {{"k", {1, 16, 3, 3}}});
  Model changed = model;
  Editor editor(changed);
  fill_conv_lanes(editor);
  EXPECT_EQ(op_types(changed), op_types(model));
}

TEST(FloatForms, APixelShuffleMovesOneAxisAtATime) {
  const Model model = parse_model(R"(g (float[2,3,2,4,5,7] x) => (float[2,3,10,28] y) <int64[4] s = {2, 3, 10, 28}> {
      t = Transpose<perm=[0,1,4,2,5,3]>(x)  y = Reshape(t, s) })");
  EXPECT_THAT(kernels_of_fast_form(model), Contains("Transpose").Times(2));
}

TEST(FloatForms, TheTrialsStillSeeTheScoresBeforeASoftmax) {
  const Model model = parse_model(
      "g (float[1,16,8,8] x) => (float[1,4,8,8] y) { c = Conv(x, w)  y = Softmax<axis=1>(c) }", {{"w", {4, 16, 1, 1}}});
  const Quantized result = quantized(model, {.target = Target::cpu});
  EXPECT_THAT(op_types(result.model), Not(Contains("Softmax")));
  EXPECT_GT(result.trials.back().sqnr_db.before, 30);
}

TEST(FloatForms, OnlyTheCpuTargetGetsThem) {
  const Model model =
      parse_model("g (float[1,16,32,32] x) => (float[1,2,32,32] y) { c = Conv<pads=[1,1,1,1]>(x, w)  y = PRelu(c, a) }",
                  {{"w", {2, 16, 3, 3}}, {"a", {2, 1, 1}}});
  const auto types_for = [&](Target target) {
    return op_types(close_after(model, {.target = target, .precision = Precision::w8a32}, 35));
  };
  EXPECT_THAT(types_for(Target::cpu), AllOf(Contains("Transpose"), Not(Contains("PRelu"))));
  EXPECT_THAT(types_for(Target::portable), AllOf(Not(Contains("Transpose")), Contains("PRelu")));
}

}  // namespace
}  // namespace onnxquant
