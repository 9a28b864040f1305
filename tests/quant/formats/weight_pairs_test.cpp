#include "quant/formats/weight_pairs.h"

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

std::int8_t largest_level(const Model& model, const std::string& node) {
  return std::ranges::max(dequantized_input(model, node, 1).values->values<std::int8_t>());
}

TEST(WeightPairs, OnlyNeighboursAlongTheAxisCount) {
  const Tensor weight = Tensor::of<std::int8_t>({2, 2}, {100, 100, 28, -127});
  EXPECT_FALSE(can_saturate(weight, 0));
  EXPECT_TRUE(can_saturate(weight, 1));
  EXPECT_TRUE(can_saturate(weight, std::nullopt));
  EXPECT_TRUE(can_saturate(Tensor::of<std::int8_t>({2, 1}, {-100, -29}), 0));
}

TEST(WeightPairs, RangesSpanTheSums) {
  const Tensor weight = Tensor::of<float>({3, 2}, {1, 4, 2, -3, -5, 1});
  EXPECT_THAT(ranges_with_pairs(weight, 1, 0), ElementsAre(Range{-5, 3}, Range{-3, 4}));
}

// Weights of one sign, and inputs at the end of their range, are the worst case for a kernel without VNNI.
TEST(WeightPairs, KeepMostOfTheEighthBitAndNeverSaturate) {
  struct Case {
    std::string text;
    Shape weight;
  };
  for (const auto& [text, shape] :
       {Case{"(float[4,65] x) => (float[a,b] y) { [layer] y = MatMul(x, w) }", {65, 32}},
        Case{"(float[4,64] x) => (float[a,b] y) { [layer] y = Gemm<transB=1>(x, w) }", {32, 64}},
        Case{"(float[1,16,6,6] x) => (float[a,b,c,d] y) { [layer] y = Conv(x, w) }", {8, 16, 3, 3}},
        Case{"(float[1,12,6,6] x) => (float[a,b,c,d] y) { [layer] y = Conv<group=2>(x, w) }", {8, 6, 3, 3}}}) {
    Model source = parse_model("g " + text, {{"w", shape}});
    std::vector<float> values = to_floats(random_tensor(shape, 3, 0, 1));
    for (float& value : values) value = std::pow(value, 8.0F);
    initializer(source, "w") = Tensor::of(shape, std::move(values));
    Feed largest = random_feed(source);
    largest["x"] = random_tensor(largest["x"].shape(), 1, 0.97, 0.99);
    for (const Rounding rounding : {Rounding::nearest, Rounding::gptq}) {
      const Model result =
          quantized(source, {.target = Target::portable, .float_where_faster = false, .rounding = rounding}).model;
      EXPECT_GT(largest_level(result, "layer"), 110) << text;
      EXPECT_THAT(target_violations(result, traits(Target::portable)), IsEmpty()) << text;
      EXPECT_THAT(to_floats(run(result, largest, /*fused=*/true)[0]),
                  testing::Pointwise(testing::FloatNear(1e-3F), to_floats(run(result, largest)[0])))
          << text;
    }
  }
}

TEST(WeightPairs, AFilterWithAnOddNumberOfChannelsHasSevenBits) {
  const Model source =
      parse_model("g (float[1,5,6,6] x) => (float[a,b,c,d] y) { [layer] y = Conv(x, w) }", {{"w", {8, 5, 3, 3}}});
  EXPECT_EQ(largest_level(quantized(source, {.target = Target::cpu, .float_where_faster = false}).model, "layer"), 63);
}

}  // namespace

}  // namespace onnxquant
