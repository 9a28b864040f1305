#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

// Two large convolutions, and after a float operator a small depthwise one.
Model large_and_small_layers() {
  return parse_model(R"(g (float[1,64,16,16] x) => (float[1,8,16,16] y) {
      [large] a = Conv<pads=[1,1,1,1]>(x, u)  r = Relu(a)  [narrowing] b = Conv<pads=[1,1,1,1]>(r, v)
      c = Erf(b)  [small] y = Conv<pads=[1,1,1,1], group=8>(c, w) })",
                     {{"u", {64, 64, 3, 3}}, {"v", {8, 64, 3, 3}}, {"w", {8, 1, 3, 3}}});
}

TEST(SlowRegions, ASmallLayerComputesInFloatAndItsWeightsStaySmall) {
  const Model model = large_and_small_layers();
  const Quantized result = quantized(model, {.target = Target::cpu, .float_where_faster = true});
  EXPECT_EQ(result.faster_in_float, 1);
  EXPECT_EQ(result.result.quantized_nodes, 3);
  EXPECT_TRUE(reads_dequantized(result.model, "large", 0));
  EXPECT_FALSE(reads_dequantized(result.model, "small", 0));
  for (const auto& [name, tensor, rest] : result.model.graph.initializers)
    EXPECT_TRUE(tensor.rank() < 4 || tensor.shape()[2] == 1 || tensor.type() == ElementType::int8) << name;
  // The runtime restores the weight when it loads the model, and not in each run.
  EXPECT_THAT(executed_op_types(result.model),
              AllOf(Contains("QLinearConv").Times(2), Not(Contains("Cast")), Not(Contains("Mul"))));
  EXPECT_GT(sqnr_db(model, result.model, random_feed(model), /*fused=*/true), 15);
}

TEST(SlowRegions, AreKeptInIntegersOnRequest) {
  const Quantized result = quantized(large_and_small_layers(), {.target = Target::cpu, .float_where_faster = false});
  EXPECT_EQ(result.faster_in_float, 0);
  EXPECT_THAT(executed_op_types(result.model), Contains("QLinearConv").Times(3));
}

}  // namespace
}  // namespace onnxquant
