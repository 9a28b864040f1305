#include "quant/blocks/follow_float.h"

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// The rounded layers have made the inputs a fifth too small, and have lost a part of the residual stream that follows
// the first input. The fit finds both, and applies half of what it finds.
TEST(FollowingFloat, MakesUpForTheDriftOfInputsAndResidual) {
  constexpr std::int64_t tokens = 4000;
  const WeightMatrix matrix{.stored = random_tensor({16, 3}, 1)};
  const Tensor given = random_tensor({tokens, 16}, 2);
  std::vector<float> exact = to_floats(given);
  std::vector<float> residual(tokens * 3);
  for (std::size_t at = 0; at < residual.size(); ++at) residual[at] = 0.4F * exact[at / 3 * 16];
  for (float& value : exact) value *= 1.2F;
  const std::array rounded_state{
      Feed{{"x", given}, {"r", Tensor::of({tokens, 3}, std::vector<float>(residual.size()))}}};
  const std::array exact_state{Feed{{"x", Tensor::of({tokens, 16}, exact)}, {"r", Tensor::of({tokens, 3}, residual)}}};

  const WeightMatrix changed = following_float(matrix, {.input = "x", .residual = "r"}, {rounded_state, exact_state},
                                               profile_inputs({&given, 1}, 16, {}).value(), 2);
  std::vector<float> wanted = read_outputs(matrix, 0, 3);
  for (std::size_t at = 0; at < wanted.size(); ++at) wanted[at] = (1.1F * wanted[at]) + (at < 3 ? 0.2F : 0);
  EXPECT_THAT(read_outputs(changed, 0, 3), testing::Pointwise(testing::FloatNear(0.02F), wanted));
}

}  // namespace
}  // namespace onnxquant
