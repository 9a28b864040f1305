#include <fmt/format.h>

#include <cmath>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/index.h"
#include "model/tensor/convert.h"
#include "quant/formats/quantize_tensor.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

using enum ElementType;

// Computes the value from ONNX's definition of E4M3FN, for a bit pattern without its sign bit.
float value_of(int bits) {
  const int exponent = bits / 8;
  const auto mantissa = static_cast<float>(bits % 8);
  return exponent == 0 ? std::ldexp(mantissa, -9) : std::ldexp(1 + (mantissa / 8), exponent - 7);
}

int bits_of(float value) {
  const Tensor values =
      quantize_tensor(Tensor::scalar(value), make_format(float8e4m3fn, true), std::vector<Encoding>{{}}, std::nullopt);
  return std::to_integer<int>(values.data().bytes()[0]);
}

TEST(Float8, All256BitPatternsHaveTheirValuesAndRoundTiesToEven) {
  for (int bits = 0; bits < 256; ++bits) {
    const int magnitude = bits % 128;
    const float sign = bits < 128 ? 1 : -1;
    const float decoded = to_floats(Tensor(float8e4m3fn, {}, Buffer::own(std::string(1, static_cast<char>(bits)))))[0];
    if (magnitude == 127) {
      EXPECT_TRUE(std::isnan(decoded));
      continue;
    }
    EXPECT_EQ(decoded, sign * value_of(magnitude));
    EXPECT_EQ(bits_of(decoded), bits);
    const float tie = sign * (value_of(magnitude) + value_of(magnitude + 1)) / 2;
    EXPECT_EQ(bits_of(std::nextafter(tie, 0.0F)), bits);
    EXPECT_EQ(bits_of(tie), bits + (bits % 2));
    EXPECT_EQ(bits_of(std::nextafter(tie, sign * 1e9F)), magnitude == 126 ? bits : bits + 1);
  }
  EXPECT_EQ(bits_of(1e30F), 126);
}

Model token_net() {
  return parse_model(R"(g (float[b,n,16] x) => (float[b,n,16] y) {
      [up] u = MatMul(x, w)  a = Add(u, bias)  r = Relu(a)  [down] d = MatMul(r, v)  t = Transpose<perm=[1,0,2]>(d)
      [last] l = MatMul(t, s)  y = Transpose<perm=[1,0,2]>(l) })",
                     {{"w", {16, 32}}, {"bias", {32}}, {"v", {32, 16}}, {"s", {16, 16}}});
}

TEST(Float8, LoadsAtFullOptimizationAndComputesWhatIsWritten) {
  for (const Model& source : {residual_net(), perceptron(), token_net()}) {
    for (const bool per_channel : {false, true}) {
      const Model model = close_after(source, {.precision = Precision::fp8, .per_channel = per_channel}, 18);
      EXPECT_EQ(model.opset(), 19);
      const Feed feed = random_feed(source);
      EXPECT_GT(sqnr_db(model, model, feed, /*fused=*/true), 35);
    }
  }
  EXPECT_EQ(dequantized_input(quantized(token_net(), {.precision = Precision::fp8}).model, "down", 0).zero_point.type(),
            float8e4m3fn);
}

TEST(Float8, TensorRtGetsThePlainFormAndTheUserTheSessionOption) {
  const Quantized outcome = quantized(token_net(), {.target = Target::tensorrt, .precision = Precision::fp8});
  EXPECT_THAT(op_types(outcome.model), AllOf(Contains("MatMul").Times(3), Not(Contains("Sum"))));
  EXPECT_THAT(outcome.result.warnings, ElementsAre(HasSubstr("ORT_DISABLE_ALL")));
  EXPECT_GT(sqnr_db(token_net(), outcome.model, random_feed(token_net())), 18);
}

Model gemm_form(const Model& source, std::size_t transposed) {
  return quantized(source, {.precision = Precision::fp8, .fp8_form = Fp8Form::gemm, .index_transpose = transposed})
      .model;
}

TEST(GemmFloat8, LowersToTheNumbersOfTheQdqForm) {
  const Model gemms = parse_model("g (float[16,5] x) => (float[5,8] y) { y = Gemm<transA=1, transB=1>(x, w, b) }",
                                  {{"w", {8, 16}}, {"b", {8}}});
  for (const Model& source : {perceptron(), token_net(), gemms}) {
    for (std::size_t transposed = 0; transposed < 4; ++transposed) {
      Model model = gemm_form(source, transposed);
      EXPECT_THAT(op_types(model), AllOf(Contains("GemmFloat8"), Not(Contains("MatMul")), Not(Contains("Gemm")),
                                         Not(Contains("DequantizeLinear"))));
      Editor editor(model);
      lower_gemm_float8(editor);
      EXPECT_EQ(full_check(model), "");
      EXPECT_GT(sqnr_db(quantized(source, {.precision = Precision::fp8}).model, model, random_feed(source, 5, {"b=2"})),
                100)
          << transposed;
    }
  }
}

// The runtime checks a node against its schema before it looks for a kernel, which only its CUDA build has.
TEST(GemmFloat8, PassesTheRuntimesSchema) {
  for (std::size_t transposed = 0; transposed < 4; ++transposed) {
    Model model = gemm_form(token_net(), transposed);
    const auto load_error = [&] { return error_of([&] { run(model, random_feed(model)); }); };
    EXPECT_THAT(load_error(), fails_with("Could not find an implementation for GemmFloat8"));
    EXPECT_EQ(find_node(model, "up").integer("transA", -1), static_cast<std::int64_t>(transposed % 2));
    EXPECT_EQ(find_node(model, "up").integer("transB", -1), static_cast<std::int64_t>(transposed / 2));
    std::ranges::find(model.graph.nodes, "up", &Node::name)->set("unknown", 1.0F);
    EXPECT_THAT(load_error(), fails_with("Unrecognized attribute"));
  }
}

TEST(GemmFloat8, FoldsAndCancelsTransposes) {
  const Model source =
      parse_model("g (float[16,5] x) => (float[5,8] y) { t = Transpose(x)  [fc] y = MatMul(t, w) }", {{"w", {16, 8}}});
  const Model model = gemm_form(source, 3);
  EXPECT_THAT(op_types(model), ElementsAre("QuantizeLinear", "GemmFloat8"));
  EXPECT_EQ(GraphIndex(model).constant(find_node(model, "fc").input(1))->shape(), (Shape{8, 16}));
}

}  // namespace
}  // namespace onnxquant
