#include <onnx/onnx_pb.h>

#include <cmath>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/index.h"
#include "model/graph/proto.h"
#include "model/tensor/convert.h"
#include "quant/formats/quantize_tensor.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

using enum ElementType;

Model wide_net() {
  return parse_model(R"(g (float[n,3,80] x) => (float[?,10] y) {
      [up] u = MatMul(x, w)  r = Relu(u)  f = Flatten<axis=2>(r)  [head] y = Gemm<transB=1>(f, v, b) })",
                     {{"w", {80, 48}}, {"v", {10, 48}}, {"b", {10}}});
}

TEST(Int4, TheRuntimeRestoresEachValueWithinHalfItsBlocksStep) {
  for (const ElementType type : {int4, uint4}) {
    for (const std::size_t axis : {0U, 1U, 2U}) {
      const Tensor weight = random_tensor({37, 19, 21}, axis);
      const Format format = make_format(type, axis == 1);
      std::vector<Encoding> encodings;
      std::vector<float> scales;
      std::vector<std::int64_t> zero_points;
      for (const Range range : value_ranges(weight, axis, 16)) {
        encodings.push_back(encode_range(range, format));
        scales.push_back(encodings.back().scale);
        zero_points.push_back(encodings.back().zero_point);
      }
      const Shape blocks = parameter_shape(weight.shape(), axis, 16);
      Model model = parse_model(
          fmt::format("g () => (float[37,19,21] y) {{ y = DequantizeLinear<axis={}, block_size=16>(q, s, z) }}", axis),
          {{"q", {}}, {"s", {}}, {"z", {}}}, 21);
      initializer(model, "s") = Tensor::of(blocks, scales);
      initializer(model, "z") = from_integers(type, blocks, zero_points);
      initializer(model, "q") = quantize_tensor(weight, format, encodings, axis, 16);
      const std::vector<float> restored = to_floats(run(model, {}).at(0));
      for (std::size_t at = 0; at < restored.size(); ++at)
        ASSERT_NEAR(restored[at], weight.values<float>()[at], 1.0 / 14);
    }
  }
}

TEST(Int4, MatMulAndGemmFuseToMatMulNBits) {
  for (const Options& options : {Options{.precision = Precision::int4, .block_size = 32},
                                 Options{.precision = Precision::int4, .weight_symmetric = true},
                                 Options{.precision = Precision::int4, .weight_type = IntegerType::uint4}}) {
    const Quantized outcome = quantized(wide_net(), options);
    EXPECT_THAT(executed_op_types(outcome.model), Contains("MatMulNBits").Times(2));
    EXPECT_GT(sqnr_db(wide_net(), outcome.model, random_feed(wide_net()), /*fused=*/true), 17);
  }
  EXPECT_EQ(dequantized_input(quantized(wide_net(), {.precision = Precision::int4, .block_size = 32}).model, "head", 1)
                .scale.shape(),
            (Shape{2, 10}));
}

TEST(Int4, W4a16HasFloat16ScalesAndW4a8IntegerActivations) {
  const Model half = close_after(wide_net(), {.precision = Precision::w4a16}, 17);
  EXPECT_EQ(dequantized_input(half, "up", 1).scale.type(), float16);
  EXPECT_THAT(op_types(half), Contains("Cast").Times(2));
  const Model bytes = close_after(wide_net(), {.precision = Precision::w4a8}, 17);
  EXPECT_EQ(dequantized_input(bytes, "head", 1).values->type(), int4);
  EXPECT_EQ(dequantized_input(bytes, "head", 0).zero_point.type(), uint8);
}

TEST(Dynamic, NeedsNoCalibrationAndFollowsAnyRange) {
  for (const Options& options :
       {Options{.precision = Precision::dynamic}, Options{.target = Target::cpu, .precision = Precision::dynamic}}) {
    const Quantized outcome = quantized(wide_net(), options);
    EXPECT_EQ(outcome.result.samples, 0U);
    EXPECT_THAT(executed_op_types(outcome.model), Contains("DynamicQuantizeMatMul").Times(2));
    EXPECT_GT(sqnr_db(wide_net(), outcome.model, {{"x", random_tensor({2, 3, 80}, 0, -500, 500)}}, /*fused=*/true), 30);
  }
}

TEST(IntegerInputsAndOutputs, TheStatedScalesGiveTheFloatModelsValues) {
  const Model reshaped = parse_model(
      "g (float[2,4,4] x) => (float[2,4] y) { f = Flatten(x)  m = MatMul(f, w)  y = Softmax(m) }", {{"w", {16, 4}}});
  for (const Model& source : {residual_net(), perceptron(), reshaped}) {
    const Quantized outcome = quantized(source, {.integer_io = true});
    ASSERT_THAT(outcome.result.integer_ports, SizeIs(2));
    std::map<std::string, std::string> metadata;
    const onnx::ModelProto proto = to_proto(outcome.model);
    for (const auto& entry : proto.metadata_props()) metadata[entry.key()] = entry.value();
    const auto encoding = [&](const std::string& name) {
      return Encoding{std::stof(metadata.at(name + ".scale")), std::stoi(metadata.at(name + ".zero_point"))};
    };
    EXPECT_EQ(encoding("x").scale, outcome.result.integer_ports[0].scale);

    const Feed feed = random_feed(source, 3);
    const Tensor stored =
        run(outcome.model, {{"x", quantize_tensor(feed.at("x"), Format{}, std::vector{encoding("x")}, std::nullopt)}},
            /*fused=*/true)
            .at(0);
    const std::vector<float> expected = to_floats(run(source, feed).at(0));
    const auto [scale, zero_point] = encoding("y");
    for (std::size_t at = 0; at < expected.size(); ++at) {
      EXPECT_NEAR(static_cast<float>(stored.values<std::uint8_t>()[at] - zero_point) * scale, expected[at], 4 * scale);
    }
    Model wrapped = outcome.model;
    restore_io_types(wrapped, source, outcome.result.integer_ports);
    EXPECT_GT(sqnr_db(source, wrapped, feed), 28);
  }
}

TEST(IntegerInputsAndOutputs, AnInputThatIsNotQuantizedKeepsItsTypeWithAWarning) {
  const Model source = parse_model(
      "g (float[2,16] x, float[1] gain) => (float[2,4] y) { m = MatMul(x, w)  y = Div(m, gain) }", {{"w", {16, 4}}});
  const Quantized outcome = quantized(source, {.integer_io = true});
  EXPECT_EQ(outcome.model.graph.inputs[1].type.element, float32);
  EXPECT_THAT(outcome.result.warnings, ElementsAre(HasSubstr("'gain'")));
}

TEST(Dynamic, TakesTheRowsOfATableThatHasManyScales) {
  const Model source =
      parse_model("g (int64[1,4] ids) => (float[1,4,8] y) { rows = Gather(table, ids)  y = MatMul(rows, w) }",
                  {{"table", {200, 32}}, {"w", {32, 8}}});
  EXPECT_THAT(op_types(close_after(source, {.precision = Precision::dynamic, .per_channel = true}, 30)),
              Contains("MatMulInteger"));
}

}  // namespace
}  // namespace onnxquant
