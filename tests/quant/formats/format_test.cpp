#include <cmath>

#include "base/random.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"
#include "quant/formats/quantize_tensor.h"

namespace onnxquant {
namespace {

using enum ElementType;

std::vector<Format> all_formats() {
  std::vector<Format> formats;
  for (const ElementType type : {uint8, int8, uint16, int16}) {
    for (const bool symmetric : {false, true}) {
      for (const bool reduced : {false, true}) formats.push_back(make_format(type, symmetric, reduced));
    }
  }
  return formats;
}

TEST(Format, EachValueComesBackWithinHalfAStep) {
  Random random(0);
  for (const Format& format : all_formats()) {
    for (std::uint64_t seed = 0; seed < 24; ++seed) {
      const double size = std::exp(5 * random.normal());
      const double centre = random.normal();
      const Tensor tensor = random_tensor({3, 5, 7}, seed, size * (centre - 1), size * (centre + 1));
      const auto axis = seed % 4 == 3 ? std::nullopt : std::optional<std::size_t>(seed % 4);
      const std::vector<Range> ranges = value_ranges(tensor, axis);
      std::vector<Encoding> encodings;
      encodings.reserve(ranges.size());
      for (const Range range : ranges) encodings.push_back(encode_range(range, format));

      const std::vector<std::int64_t> values = to_integers(quantize_tensor(tensor, format, encodings, axis));
      for (std::size_t at = 0; at < values.size(); ++at) {
        const std::size_t channel = axis ? std::vector{at / 35, at / 7 % 5, at % 7}[*axis] : 0;
        const auto [scale, zero_point] = encodings[channel];
        const auto [low, high] = ranges[channel];
        const double step = (format.symmetric ? 2.0 * std::max(-low, high) : high - low) /
                            static_cast<double>(format.high - format.low);
        ASSERT_TRUE(values[at] >= format.low && values[at] <= format.high);
        ASSERT_NEAR(static_cast<double>(values[at] - zero_point) * scale, tensor.values<float>()[at], 0.51 * step)
            << name_of(format.type);
      }
    }
  }
}

TEST(Format, HasTheUsualScalesAndZeroPoints) {
  EXPECT_EQ(encode_range({-1, 4.1F}, make_format(uint8, false)).zero_point, 50);
  EXPECT_FLOAT_EQ(encode_range({-1, 4.1F}, make_format(uint8, false)).scale, 0.02F);
  EXPECT_EQ(encode_range({-127, 3}, make_format(int8, true)), (Encoding{1, 0}));
  EXPECT_EQ(encode_range({-127, 3}, make_format(uint8, true)), (Encoding{1, 128}));
  EXPECT_EQ(encode_range({-63, 3}, make_format(int8, true, true)), (Encoding{1, 0}));
  EXPECT_EQ(encode_range({100, 255}, make_format(uint8, false)), (Encoding{1, 0}));
}

TEST(Format, ScalesStayNormalForEmptyAndTinyRanges) {
  for (const Format& format : all_formats()) {
    EXPECT_TRUE(std::isnormal(encode_range({0, 0}, format).scale));
    EXPECT_TRUE(std::isnormal(encode_range({0, 1e-44F}, format).scale));
  }
}

TEST(Format, RoundsAsTheRuntimesQuantizeLinearDoes) {
  const Model model =
      parse_model("g (float[n] x) => (int8[n] y) <float s = {0.5}, int8 z = {3}> { y = QuantizeLinear(x, s, z) }");
  std::vector<float> values;
  for (int quarter = -300; quarter <= 300; ++quarter) values.push_back(static_cast<float>(quarter) / 4);
  const Tensor tensor = Tensor::vector(values);
  EXPECT_EQ(quantize_tensor(tensor, make_format(int8, false), std::vector<Encoding>{{0.5, 3}}, std::nullopt),
            run(model, {{"x", tensor}}).at(0));
}

}  // namespace
}  // namespace onnxquant
