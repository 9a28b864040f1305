// The forms for other runtimes, as ONNX Runtime sees them. tests/packages runs them in those runtimes.

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

TEST(OtherRuntimes, ResultsKeepTheRulesOfTheirTargets) {
  for (const Target target : {Target::portable, Target::openvino, Target::arm, Target::web}) {
    for (const Model& source : {residual_net(), perceptron()}) {
      const Quantized result = quantized(source, {.target = target, .float_where_faster = false});
      EXPECT_GT(sqnr_db(source, result.model, random_feed(source)), 28) << name_of(target);
      EXPECT_THAT(target_violations(result.model, traits(target)), IsEmpty()) << name_of(target);
      EXPECT_THAT(result.known_faults, IsEmpty()) << name_of(target);
    }
  }
}

TEST(OtherRuntimes, OtherResultsBreakThem) {
  const auto violations = [](const Model& source, const Options& options, Target target) {
    return target_violations(quantized(source, options).model, traits(target));
  };
  EXPECT_THAT(violations(residual_net(), {.precision = Precision::int8}, Target::arm),
              ElementsAre(HasSubstr("int8 weights"), HasSubstr("int8 activations")));
  EXPECT_THAT(violations(residual_net(), {.target = Target::arm}, Target::openvino), ElementsAre(HasSubstr("VNNI")));
  EXPECT_THAT(violations(perceptron(), {.precision = Precision::int4}, Target::web), ElementsAre(HasSubstr("WebGPU")));
  EXPECT_THAT(violations(perceptron(), {.target = Target::web, .precision = Precision::int4}, Target::web), IsEmpty());
}

TEST(OtherRuntimes, ArmHasSignedOperandsWithAllEightBits) {
  const Model result = quantized(perceptron(), {.target = Target::arm}).model;
  EXPECT_EQ(dequantized_input(result, "fc1", 0).zero_point.type(), ElementType::int8);
  EXPECT_EQ(std::ranges::max(dequantized_input(result, "fc1", 1).values->values<std::int8_t>()), 127);
}

TEST(OtherRuntimes, ResultsForArmAreNotJudgedByTheFaultsOfThisCpu) {
  const Model source = parse_model(R"(g (float[1,8,64] x) => (float[1,8,64] y) {
      m = MatMul(x, w)  h = Add(m, b)  r = Relu(h)  n = MatMul(r, v)  y = Add(n, c) })",
                                   {{"w", {64, 64}}, {"b", {64}}, {"v", {64, 64}}, {"c", {64}}});
  const Folder folder;
  folder.save("m.onnx", source);
  folder.save_npz("d.npz", {{"x", random_tensor({24, 1, 8, 64}, 1)}});
  for (const char* flags : {"-p dynamic", "-p w4a16", "--activation-type uint8 --no-float-where-faster"}) {
    const auto reported_for = [&](std::string_view target) {
      folder.quantize(fmt::format("-m m.onnx --data d.npz --no-rescue --report r.json --target {} {}", target, flags));
      return read_json(folder / "r.json")["outputs"][0]["sqnr_db"].get<double>();
    };
    EXPECT_GT(reported_for("arm"), reported_for("cpu") - 1) << flags;
  }
}

TEST(OtherRuntimes, OpenVinoGetsNoQdqBetweenAConvAndItsFloatActivation) {
  const Model source = parse_model(R"(g (float[1,8,6,6] x) => (float[a,b,c,d] y) {
      c = Conv(x, w)  g = HardSigmoid<alpha=0.16666667>(c)  s = Mul(c, g)  d = Conv(s, v)  y = HardSigmoid(d) })",
                                   {{"w", {8, 8, 3, 3}}, {"v", {8, 8, 1, 1}}});
  const std::vector<std::string> types = op_types(close_after(source, {.target = Target::openvino}, 40));
  EXPECT_EQ(std::ranges::count(types, "QuantizeLinear"), 2);
  EXPECT_THAT(types, Not(Contains("HardSigmoid")));
}

TEST(OtherRuntimes, TheBarriersForOpenCvCostOnnxRuntimeNoKernel) {
  const Model source = parse_model(R"(g (float[1,8,6,6] x) => (float[a,b,c,d] y) {
      c = Conv(x, w)  s = Sigmoid(c)  d = Conv(s, v)  y = MaxPool<kernel_shape=[2,2]>(d) })",
                                   {{"w", {8, 8, 3, 3}}, {"v", {8, 8, 1, 1}}});
  const Model result = close_after(source, {.target = Target::portable, .float_where_faster = false}, 30);
  EXPECT_EQ(std::ranges::count(op_types(result), "Mul"), 2);
  EXPECT_THAT(executed_op_types(result),
              AllOf(Contains("QLinearSigmoid"), Not(Contains("Mul")), Not(Contains("Conv"))));
}

TEST(OtherRuntimes, APortableGemmRunsInIntegersWithoutItsBias) {
  const Model result = close_after(perceptron(), {.target = Target::portable, .float_where_faster = false}, 30);
  EXPECT_THAT(find_node(result, "fc1").inputs, SizeIs(2));
  EXPECT_EQ(std::ranges::count(executed_op_types(result), "QGemm"), 2);
}

TEST(OtherRuntimes, PortableBlocksDivideTheirAxis) {
  const Model source =
      parse_model("g (float[2,48] x) => (float[a,b] y) { [even] h = MatMul(x, w)  [odd] y = MatMul(h, v) }",
                  {{"w", {48, 50}}, {"v", {50, 8}}});
  const Quantized result = quantized(source, {.target = Target::portable, .precision = Precision::w8a32});
  EXPECT_EQ(dequantized_input(result.model, "even", 1).scale.shape(), (Shape{3, 50}));
  EXPECT_EQ(result.result.quantized_nodes, 2U);
  EXPECT_THAT(result.known_faults, IsEmpty());
  EXPECT_THAT(known_faults_in(quantized(source, {.precision = Precision::w8a32}).model, traits(Target::portable)),
              ElementsAre(HasSubstr("do not divide")));
}

}  // namespace

}  // namespace onnxquant
