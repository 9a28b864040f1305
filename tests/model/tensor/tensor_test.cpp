#include <array>
#include <cmath>

#include "helpers/matchers.h"
#include "model/tensor/convert.h"
#include "model/tensor/small_float.h"

namespace onnxquant {
namespace {

using enum ElementType;

TEST(Tensor, RefusesDataThatDoesNotFitItsShape) {
  EXPECT_THAT(error_of([] { Tensor::of<float>({2, 2}, {1, 2, 3}); }), StartsWith("1: "));
  EXPECT_THAT(error_of([] { element_count(Shape{1LL << 40, 1LL << 40}); }), StartsWith("1: "));
}

TEST(SmallFloat, EveryFiniteBitPatternSurvivesARoundTrip) {
  for (const ElementType type :
       {float16, bfloat16, float8e4m3fn, float8e4m3fnuz, float8e5m2, float8e5m2fnuz, float4e2m1}) {
    for (std::uint32_t bits = 0; bits < 1U << traits(type).bits; ++bits) {
      const double value = decode_small_float(type, bits);
      ASSERT_TRUE(!std::isfinite(value) || encode_small_float(type, value) == bits) << name_of(type) << ' ' << bits;
    }
  }
}

TEST(SmallFloat, Float16HasItsKnownValuesAndRoundsTiesToEven) {
  EXPECT_EQ(decode_small_float(float16, 0x3C00), 1);
  EXPECT_EQ(decode_small_float(float16, 0x7BFF), 65504);
  EXPECT_EQ(decode_small_float(float16, 0x0001), std::ldexp(1, -24));
  EXPECT_EQ(encode_small_float(float16, 1 + std::ldexp(1, -11)), 0x3C00U);
  EXPECT_EQ(encode_small_float(float16, 1 + std::ldexp(3, -11)), 0x3C02U);
}

TEST(Convert, PacksNarrowIntegersLowBitsFirst) {
  const Tensor packed = from_integers(int4, {3}, std::array<std::int64_t, 3>{-8, 7, -1});
  EXPECT_EQ(packed.data().text(), "\x78\x0F");
  EXPECT_THAT(to_integers(packed), ElementsAre(-8, 7, -1));
}

TEST(Convert, ChangesWidthsWhereNothingThatMattersIsLost) {
  EXPECT_EQ(convert(Tensor::vector<double>({0.1, -2}), float32), Tensor::vector<float>({0.1F, -2}));
  EXPECT_EQ(convert(Tensor::vector<std::int32_t>({5, -2}), int64), Tensor::vector<std::int64_t>({5, -2}));
  EXPECT_EQ(convert(Tensor::vector<float>({3}), int32), Tensor::vector<std::int32_t>({3}));
}

TEST(Convert, RefusesToLoseAValue) {
  EXPECT_THAT(error_of([] { convert(Tensor::vector<float>({0.5F}), int64); }), fails_with("0.5"));
  EXPECT_THAT(error_of([] { convert(Tensor::vector<std::int64_t>({300}), uint8); }), fails_with("300"));
  EXPECT_THAT(error_of([] { convert(Tensor::vector<double>({1e300}), float32); }), StartsWith("1: "));
  EXPECT_THAT(error_of([] { convert(Tensor::vector<float>({70000}), float16); }), fails_with("70000"));
}

TEST(Tensor, EveryHalfValueIsWidenedExactly) {
  std::vector<std::uint16_t> bits(65536);
  for (std::size_t at = 0; at < bits.size(); ++at) bits[at] = static_cast<std::uint16_t>(at);
  for (const ElementType type : {ElementType::float16, ElementType::bfloat16}) {
    const Tensor all(type, {65536}, Buffer::own(bits));
    EXPECT_THAT(to_floats(widened(all)), testing::Pointwise(testing::NanSensitiveFloatNear(0), to_floats(all)));
  }
}

TEST(Tensor, ASpilledOneKeepsItsValues) {
  SpillFile file;
  std::vector<float> values(100'000, 2);
  const Tensor first = spilled(Tensor::vector(values), file);
  values.back() = 3;
  std::optional<Tensor> second = spilled(Tensor::vector(values), file);
  EXPECT_TRUE(second->data().is_mapped() && *second == Tensor::vector(values));
  second.reset();
  EXPECT_THAT(to_floats(first), Each(2));
}

}  // namespace
}  // namespace onnxquant
