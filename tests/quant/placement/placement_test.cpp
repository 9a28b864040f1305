#include <limits>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using testing::Field;

auto float_node(const std::string& name, const std::string& reason) {
  return AllOf(Field(&FloatNode::name, name), Field(&FloatNode::reason, HasSubstr(reason)));
}

TEST(Placement, AConvolutionalNetRunsInIntegersFromFirstToLast) {
  for (const Options& options :
       {Options{}, Options{.weight_type = IntegerType::int8, .per_channel = true, .reduce_range = true}}) {
    const Model model = quantized(residual_net(), options).model;
    std::vector<std::string> executed = executed_op_types(model);
    std::erase(executed, "Transpose");
    EXPECT_THAT(executed, ElementsAre("QuantizeLinear", "QLinearConv", HasSubstr("MaxPool"), "QLinearConv",
                                      "QLinearConv", "QLinearAdd", "QLinearGlobalAveragePool", "Flatten", "QGemm"));
    EXPECT_GT(sqnr_db(residual_net(), model, random_feed(model), /*fused=*/true), 28);
  }
}

TEST(Placement, ATransformerQuantizesOnlyTheEdgesIntoWeightedMatMuls) {
  const Model source =
      parse_model(R"(g (int64[1,n] ids) => (float[1,n,32] y) {
      e = Gather(table, ids)  [up] u = MatMul(e, w1)  b = Add(u, b1)  t = Tanh(b)  [down] d = MatMul(t, w2)
      [residual] r = Add(d, e)  y = LayerNormalization(r, gamma) })",
                  {{"table", {100, 32}}, {"w1", {32, 64}}, {"b1", {64}}, {"w2", {64, 32}}, {"gamma", {32}}});
  const Model model = quantized(source).model;
  EXPECT_THAT(executed_op_types(model), AllOf(Contains("MatMulIntegerToFloat").Times(2), Not(Contains("MatMul"))));
  EXPECT_FALSE(reads_dequantized(model, "residual", 0));
  for (const Initializer& stored : model.graph.initializers)
    EXPECT_TRUE(stored.tensor.rank() < 2 || stored.tensor.type() == ElementType::uint8);
  EXPECT_GT(sqnr_db(source, model, random_feed(source), /*fused=*/true), 30);
}

TEST(Placement, LeavesWhatFollowsTheLastWeightedNodeInFloat) {
  const Model model = quantized(parse_model(R"(g (float[1,2,4,4] x) => (float[1,2,4,4] y) <float k = {640.0}> {
      c = Conv(x, w)  s = Sigmoid(c)  [scale] y = Mul(s, k) })",
                                            {{"w", {2, 2, 1, 1}}}))
                          .model;
  EXPECT_FALSE(reads_dequantized(model, "scale", 0));
}

TEST(Placement, FoldsAReluOnlyWhereTheRangeMakesItRedundant) {
  EXPECT_THAT(op_types(quantized(residual_net()).model), Not(Contains("Relu")));
  const Model symmetric =
      quantized(residual_net(), {.activation_type = IntegerType::int8, .activation_symmetric = true}).model;
  EXPECT_THAT(op_types(symmetric), Contains("Relu").Times(3));
  EXPECT_GT(sqnr_db(residual_net(), symmetric, random_feed(symmetric)), 25);
}

TEST(Placement, EachPrecisionHasItsTypesAndAccuracy) {
  using enum ElementType;
  for (const auto& [precision, weight, activation, least_db] : {std::tuple{Precision::int8, uint8, uint8, 28},
                                                                {Precision::int16, int16, uint16, 70},
                                                                {Precision::w8a16, uint8, uint16, 33},
                                                                {Precision::w16a8, int16, uint8, 30}}) {
    const Model model = quantized(residual_net(), {.precision = precision}).model;
    EXPECT_EQ(dequantized_input(model, "inner", 1).values->type(), weight);
    EXPECT_EQ(dequantized_input(model, "inner", 0).zero_point.type(), activation);
    EXPECT_EQ(model.opset(), precision == Precision::int8 ? 17 : 21);
    EXPECT_GT(sqnr_db(residual_net(), model, random_feed(model), /*fused=*/true), least_db);
  }
}

TEST(Placement, PerChannelWeightsShareOneZeroPointAndBiasesHaveTheProductScale) {
  const Model model = quantized(residual_net(), {.per_channel = true}).model;
  const Dequantized weight = dequantized_input(model, "stem", 1);
  const Dequantized bias = dequantized_input(model, "stem", 2);
  EXPECT_THAT(to_integers(weight.zero_point), AllOf(SizeIs(8), Each(128)));
  EXPECT_EQ(bias.values->type(), ElementType::int32);
  for (std::size_t channel = 0; channel < 8; ++channel) {
    EXPECT_EQ(bias.scale.values<float>()[channel],
              weight.scale.values<float>()[channel] * dequantized_input(model, "stem", 0).scale.values<float>()[0]);
  }
}

TEST(Placement, ReducedWeightsUseSevenBits) {
  const Quantized outcome = quantized(perceptron(), {.weight_type = IntegerType::int8, .reduce_range = true});
  const auto [low, high] = std::ranges::minmax(to_integers(*dequantized_input(outcome.model, "fc1", 1).values));
  EXPECT_EQ(std::pair(low, high), (std::pair<std::int64_t, std::int64_t>(-64, 63)));
  EXPECT_THAT(outcome.result.warnings, IsEmpty());
  EXPECT_THAT(quantized(perceptron(), {.weight_type = IntegerType::int8}).result.warnings,
              ElementsAre(HasSubstr("VNNI")));
}

TEST(Placement, FiltersLeaveNodesInFloatAndSayWhy) {
  const auto left = [](const Options& options) { return quantized(residual_net(), options).result.float_nodes; };
  EXPECT_THAT(left({.exclude_nodes = {"*er"}}),
              ElementsAre(float_node("inner", "--exclude-nodes"), float_node("outer", "--exclude-nodes")));
  EXPECT_THAT(left({.op_types = {"conv"}}), ElementsAre(float_node("head", "--op-types")));
  EXPECT_THAT(left({.exclude_op_types = {"Gemm"}}), ElementsAre(float_node("head", "--exclude-op-types")));
  EXPECT_THAT(left({.early_stop = 2}),
              ElementsAre(float_node("outer", "--early-stop"), float_node("head", "--early-stop")));
}

TEST(Placement, AFilterMatchesTheOperatorThatTheUserSees) {
  EXPECT_EQ(quantized(perceptron(), {.op_types = {"MatMul"}}).result.quantized_nodes, 2U);
}

TEST(Placement, WarnsOfANameThatMatchesNothing) {
  EXPECT_THAT(quantized(residual_net(), {.exclude_nodes = {"stme"}}).result.warnings,
              ElementsAre(HasSubstr("nearest is 'stem'")));
}

TEST(Placement, TheRuntimeDoesNotQuantizeAnExcludedNodeByItself) {
  const Model model = quantized(residual_net(), {.exclude_nodes = {"inner"}}).model;
  EXPECT_THAT(executed_op_types(model), Contains("QLinearConv").Times(2));
}

TEST(Placement, AWeightWithNaNIsAnErrorUnlessToldToKeepGoing) {
  Model model = perceptron();
  initializer(model, "w2") = Tensor::of({32, 4}, std::vector(128, std::numeric_limits<float>::quiet_NaN()));
  EXPECT_THAT(error_of([&] { quantized(model); }), fails_with("--keep-going"));
  const Result result = quantized(model, {.keep_going = true}).result;
  EXPECT_THAT(result.float_nodes, ElementsAre(float_node("fc2", "NaN")));
  EXPECT_THAT(result.warnings, Contains(HasSubstr("'fc2' stays float")));
}

TEST(Placement, WarnsWhereNothingQualifies) {
  EXPECT_THAT(quantized(parse_model("g (float[4] x) => (float[4] y) { y = Relu(x) }")).result.warnings,
              ElementsAre(HasSubstr("No node was quantized")));
}

}  // namespace
}  // namespace onnxquant
