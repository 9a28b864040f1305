#include <fmt/format.h>

#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/passes/override_inputs.h"
#include "model/passes/prepare.h"
#include "model/tensor/convert.h"
#include "quant/formats/weight_pairs.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

using enum ElementType;

Model gated_net() {
  return parse_model(R"(g (float[2,6,16] x) => (float[2,6,16] y) {
      [fc] m = MatMul(x, w)  [gate] s = Sigmoid(m)  t = Tanh(m)  [mix] p = Mul(s, t)  [norm] y = LayerNormalization(p, gamma, beta) })",
                     {{"w", {16, 16}}, {"gamma", {16}}, {"beta", {16}}});
}

Model static_export(const std::string& name) {
  Model model = load_model(project_file(fmt::format("tests/fixtures/{}.onnx", name))).model;
  normalize(model);
  override_inputs(model, {.shapes = {name.starts_with("vit") ? "1x3x16x16" : "1x8"}});
  return model;
}

TEST(Targets, ResultsKeepTheirOwnRules) {
  for (const Model& source : {residual_net(), perceptron(), gated_net(), static_export("vit_traced"),
                              static_export("bert_dynamo"), static_export("llama_traced")}) {
    for (const Options& options :
         {Options{.target = Target::cpu}, Options{.target = Target::tensorrt}, Options{.target = Target::qnn},
          Options{.target = Target::qnn, .precision = Precision::w8a16}}) {
      // With 8 bits around every operator, a class token drowns among the patches.
      const double least_db = options.target == Target::qnn && !options.precision ? 12 : 24;
      std::vector<std::string> violations =
          target_violations(close_after(source, options, least_db), traits(*options.target));
      // These violations come from the source model, which has a dynamic batch and an attention mask.
      const bool has_mask = source.graph.inputs.size() > 1;
      std::erase_if(violations, [&](const std::string& text) {
        return text.find("(batch, 16)") != std::string::npos ||
               (has_mask && text.starts_with("Operators without Q/DQ"));
      });
      EXPECT_THAT(violations, IsEmpty()) << traits(*options.target).name;
    }
  }
}

TEST(Targets, ResultsForAnotherRuntimeBreakThem) {
  const auto violations = [](const Model& source, const Options& options, Target target) {
    return target_violations(quantized(source, options).model, traits(target));
  };
  EXPECT_THAT(violations(residual_net(), {}, Target::tensorrt),
              ElementsAre(HasSubstr("zero points of 0"), HasSubstr("biases are float")));
  EXPECT_THAT(violations(residual_net(), {.target = Target::tensorrt}, Target::cpu),
              ElementsAre(HasSubstr("without VNNI")));
  EXPECT_THAT(violations(residual_net(), {.precision = Precision::int4, .block_size = 32}, Target::tensorrt),
              Contains(HasSubstr("blocks of 64 or 128")));
  EXPECT_THAT(violations(perceptron(), {.precision = Precision::dynamic}, Target::tensorrt),
              Contains(HasSubstr("at run time")));
  EXPECT_THAT(violations(gated_net(), {.target = Target::tensorrt}, Target::qnn),
              ElementsAre(HasSubstr("uint8 or uint16"), HasSubstr("without Q/DQ")));
  EXPECT_THAT(violations(perceptron(), {.target = Target::qnn}, Target::qnn), ElementsAre(HasSubstr("--batch-size")));
}

TEST(Targets, RulesCatchWrongParameters) {
  const auto after_edit = [](Model model, const std::string& name, const Tensor& value, Target target) {
    initializer(model, name) = value;
    return target_violations(model, traits(target));
  };
  const Model for_cpu = quantized(residual_net(), {.target = Target::cpu}).model;
  EXPECT_THAT(after_edit(for_cpu, "w2_zero_point", Tensor::vector<std::int8_t>({0, 0, 0, 1, 0, 0, 0, 0}), Target::cpu),
              ElementsAre(HasSubstr("differ between channels")));
  EXPECT_THAT(after_edit(for_cpu, "b2_scale", random_tensor({8}, 0, 0.1, 1), Target::cpu),
              ElementsAre(HasSubstr("bias's scale")));
  const Model for_qnn = quantized(gated_net(), {.target = Target::qnn, .precision = Precision::w8a16}).model;
  EXPECT_THAT(after_edit(for_qnn, "s_scale", Tensor::scalar(1e-10F), Target::qnn),
              ElementsAre(HasSubstr("below 0.0001"), HasSubstr("1/65536")));
}

TEST(Targets, CpuWeightsCannotSaturateUnlessAsked) {
  const Model model = close_after(residual_net(), {.target = Target::cpu}, 28);
  const Dequantized weight = dequantized_input(model, "inner", 1);
  EXPECT_FALSE(can_saturate(*weight.values, 1));
  EXPECT_EQ(weight.scale.size(), 8U);
  EXPECT_EQ(dequantized_input(model, "inner", 0).zero_point.type(), uint8);
  EXPECT_THAT(executed_op_types(model), Contains("QLinearConv").Times(3));
  EXPECT_THAT(quantized(residual_net(), {.target = Target::cpu, .reduce_range = false}).result.warnings,
              ElementsAre(HasSubstr("VNNI")));
  // No integer kernel takes 16-bit activations.
  EXPECT_THAT(quantized(residual_net(), {.target = Target::cpu, .precision = Precision::w8a16}).result.warnings,
              testing::Not(Contains(HasSubstr("VNNI"))));
}

TEST(Targets, MatMulsRunInIntegersAtFixedSizesToo) {
  for (const auto& [precision, kernel] :
       {std::pair{Precision::int8, "MatMulIntegerToFloat"}, {Precision::int4, "MatMulNBits"}}) {
    const Quantized outcome = quantized(static_export("bert_traced"), {.target = Target::cpu, .precision = precision});
    EXPECT_THAT(executed_op_types(outcome.model), Contains(kernel).Times(6));
  }
}

TEST(Targets, CpuPadsAnImagesChannelsToFour) {
  const Model model = close_after(residual_net(), {.target = Target::cpu}, 28);
  EXPECT_EQ(dequantized_input(model, "stem", 1).values->shape(), (Shape{8, 4, 3, 3}));
}

TEST(Targets, TensorRtGetsInputsAndResidualsButNoOutputsOrBiases) {
  const Model model = close_after(residual_net(), {.target = Target::tensorrt}, 26);
  EXPECT_EQ(dequantized_input(model, "inner", 0).zero_point, Tensor::scalar<std::int8_t>(0));
  EXPECT_EQ(find_node(model, "sum").input(1), find_node(model, "inner").input(0));
  EXPECT_FALSE(reads_dequantized(model, "sum", 0));
  EXPECT_FALSE(reads_dequantized(model, "inner", 2));
  EXPECT_THAT(op_types(model), AllOf(Contains("Relu").Times(3), Not(Contains("Sum"))));
}

TEST(Targets, QnnGetsItsFixedScalesAndIntegerNormBias) {
  const Model model = close_after(gated_net(), {.target = Target::qnn, .precision = Precision::w8a16}, 35);
  EXPECT_EQ(dequantized_input(model, "mix", 0).scale, Tensor::scalar(1.0F / 65536));
  EXPECT_EQ(dequantized_input(model, "mix", 1).scale, Tensor::scalar(1.0F / 32768));
  EXPECT_EQ(dequantized_input(model, "mix", 1).zero_point, Tensor::scalar<std::uint16_t>(32768));
  EXPECT_EQ(dequantized_input(model, "fc", 1).zero_point.type(), uint8);
  EXPECT_EQ(dequantized_input(model, "norm", 2).values->type(), int32);
}

TEST(Targets, WhatATargetCannotRunIsAWrongCall) {
  for (const Options& options : {Options{.target = Target::tensorrt, .precision = Precision::int16},
                                 Options{.target = Target::tensorrt, .weight_type = IntegerType::uint8},
                                 Options{.target = Target::tensorrt, .activation_symmetric = false},
                                 Options{.target = Target::qnn, .precision = Precision::fp8},
                                 Options{.target = Target::qnn, .activation_type = IntegerType::int8},
                                 Options{.precision = Precision::int4, .block_size = 48}}) {
    EXPECT_THAT(error_of([&] { quantized(perceptron(), options); }), rejects_with("target"));
  }
}

TEST(Targets, TensorRtGetsOnlyWholeBlocks) {
  const auto with_rows = [](std::int64_t rows) {
    return quantized(parse_model(fmt::format("g (float[1,{}] x) => (float[1,8] y) {{ [fc] y = MatMul(x, w) }}", rows),
                                 {{"w", {rows, 8}}}),
                     {.target = Target::tensorrt, .precision = Precision::int4});
  };
  EXPECT_EQ(dequantized_input(with_rows(256).model, "fc", 1).scale.shape(), (Shape{2, 8}));
  EXPECT_EQ(dequantized_input(with_rows(192).model, "fc", 1).scale.shape(), (Shape{3, 8}));
  EXPECT_THAT(with_rows(96).result.float_nodes.at(0).reason, HasSubstr("whole blocks"));
}

TEST(Targets, ABrokenRuleOfTensorRtWritesNoModel) {
  const Folder folder;
  folder.save("m.onnx", perceptron());
  ASSERT_EQ(folder.quantize("-m m.onnx -p int8 --save-plan p.json").status, 0);
  const auto finished = folder.quantize("-m m.onnx --plan p.json --target tensorrt -o t.onnx");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("would not load on tensorrt. TensorRT takes only zero points of 0"));
  EXPECT_THAT(folder.files(), Not(Contains("t.onnx")));
}

TEST(Targets, QnnGetsASpelledOutGeluAsOneNode) {
  const Model source = parse_model(
      R"(g (float[4,16] x) => (float[4,16] y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
      h = MatMul(x, u)  a = Div(h, root)  e = Erf(a)  p = Add(e, one)  m = Mul(h, p)  [gelu] g = Mul(m, half)  y = MatMul(g, v) })",
      {{"u", {16, 16}}, {"v", {16, 16}}});
  const Model model = close_after(source, {.target = Target::qnn}, 26);
  EXPECT_EQ(find_node(model, "gelu").op_type, "Gelu");
  EXPECT_THAT(target_violations(model, traits(Target::qnn)), IsEmpty());
}

TEST(Targets, QnnGetsABatchNormAsAnExactConv) {
  Model source = parse_model(R"(g (float[1,4,5] x) => (float[1,4,5] y) {
      t = Neg(x)  [norm] y = BatchNormalization(t, scale, bias, mean, variance) })",
                             {{"scale", {4}}, {"bias", {4}}, {"mean", {4}}, {"variance", {4}}});
  initializer(source, "scale") = Tensor::vector<float>({0, -1e-4F, 0.3F, -2});
  initializer(source, "variance") = random_tensor({4}, 1, 0.5, 2);
  std::vector<Feed> feeds(3, random_feed(source));
  const Model model = quantized(source, {.target = Target::qnn, .precision = Precision::w8a16}, feeds).model;
  EXPECT_EQ(find_node(model, "norm").op_type, "Conv");
  EXPECT_GT(sqnr_db(source, model, feeds[0]), 75);
  EXPECT_THAT(target_violations(model, traits(Target::qnn)), IsEmpty());
}

TEST(Targets, QnnMatricesHaveTheWidthThatWasAskedFor) {
  const auto weight_with = [](Precision precision) {
    return dequantized_input(quantized(perceptron(), {.target = Target::qnn, .precision = precision}).model, "fc1", 1);
  };
  EXPECT_EQ(weight_with(Precision::int16).zero_point, Tensor::scalar<std::uint16_t>(32768));
  EXPECT_EQ(weight_with(Precision::w4a8).values->type(), int4);
}

TEST(Targets, SixteenBitsLeaveRoomForLouderInputs) {
  const Model source = perceptron();
  const Feed loud{{"x", random_tensor({8, 16}, 5, -1.5, 1.5)}};
  EXPECT_GT(sqnr_db(source, quantized(source, {.target = Target::qnn, .precision = Precision::int16}).model, loud), 60);
  EXPECT_LT(sqnr_db(source, quantized(source, {.precision = Precision::int16}).model, loud), 30);
}

TEST(Targets, QnnGetsWideFiltersThatItsKernelsCanTake) {
  const Model source = parse_model(R"(g (float[1,4,8,8] x) => (float[1,4,2,2] y) {
      [plain] a = Conv(x, u)  [dilated] y = Conv<dilations=[2,2]>(a, v) })",
                                   {{"u", {4, 4, 3, 3}}, {"v", {4, 4, 3, 3}}});
  const Model model = close_after(source, {.target = Target::qnn, .precision = Precision::int16}, 40);
  EXPECT_EQ(std::ranges::max(to_integers(*dequantized_input(model, "plain", 1).values)), 8192);
  EXPECT_EQ(dequantized_input(model, "dilated", 1).values->type(), int8);
}

TEST(Targets, AFaultOfTheCpusOptimizerDoesNotFailAnotherTarget) {
  const Folder folder;
  folder.save("m.onnx", parse_model("g (float[1,4,32] x) => (float[1,4,32] y) { h = MatMul(x, w)  y = Add(h, b) }",
                                    {{"w", {32, 32}}, {"b", {32}}}, 21));
  const auto finished = folder.quantize("-m m.onnx --target tensorrt --task random --min-sqnr 25");
  EXPECT_EQ(finished.status, 0) << finished.err;
}

}  // namespace
}  // namespace onnxquant
