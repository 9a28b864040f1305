#include "evaluation/metrics/align.h"

#include "evaluation/metrics/difference.h"
#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

double aligned_db(std::vector<Tensor> expected, std::vector<Tensor> actual, const OutputTraits& traits) {
  align_outputs(expected, actual, std::vector(expected.size(), traits));
  return worst_db(differences(expected, actual));
}

Tensor pairs(std::vector<float> values) {
  const Shape shape{std::ssize(values) / 2, 2};
  return Tensor::of(shape, std::move(values));
}

Tensor ones(std::size_t count) { return Tensor::vector(std::vector<float>(count, 1)); }

TEST(Align, TheOrderOfRankedRowsIsNoError) {
  const Tensor found = pairs({1, 2, 30, 40, 5, 6});
  const Tensor shuffled = pairs({30, 40, 5, 6, 1, 2});
  EXPECT_EQ(aligned_db({found}, {shuffled}, {.is_ranked = true, .list_lengths = {3}}), sqnr_limit_db);
  EXPECT_LT(aligned_db({found}, {shuffled}, {}), 0);
  // A TopK of another length, as in a mixture of experts, says nothing about these rows.
  EXPECT_LT(aligned_db({found}, {shuffled}, {.is_ranked = true, .list_lengths = {8}}), 0);
}

TEST(Align, ALabelStaysWithItsBox) {
  const OutputTraits traits{.is_ranked = true, .list_lengths = {3}};
  const auto labels = [](std::vector<std::int64_t> values) { return Tensor::vector(std::move(values)); };
  const std::vector expected{pairs({1, 2, 30, 40, 5, 6}), labels({7, 8, 9})};
  EXPECT_EQ(aligned_db(expected, {pairs({30, 40, 1, 2, 5, 6}), labels({8, 7, 9})}, traits), sqnr_limit_db);
  EXPECT_LT(aligned_db(expected, {pairs({30, 40, 1, 2, 5, 6}), labels({7, 8, 9})}, traits), 3);
}

TEST(Align, ALostRowCountsAsItsWholeSignal) {
  EXPECT_NEAR(
      aligned_db({pairs({9, 3, 0, 0, 3, 1})}, {pairs({0, 0, 9, 3})}, {.has_predicted_size = true, .is_ranked = true}),
      10, 1e-9);
}

TEST(Align, APredictedLengthMayBeSlightlyOff) {
  const OutputTraits predicted{.has_predicted_size = true};
  EXPECT_EQ(aligned_db({ones(100)}, {ones(102)}, predicted), sqnr_limit_db);
  EXPECT_NEAR(aligned_db({ones(100)}, {ones(90)}, predicted), 10, 1e-9);
  EXPECT_EQ(aligned_db({ones(100)}, {ones(102)}, {}), -sqnr_limit_db);
}

TEST(Align, TheTraitsComeFromTheGraph) {
  const std::vector<OutputTraits> traits = output_traits(parse_model(
      R"(g (float[n,8] x) => (float[n,8] copy, float[n,3] best, int64[2,m] places) <int64[1] k = {3}> {
        size = Shape(x)  copy = Reshape(x, size)
        h = MatMul(x, w)  best, order = TopK(h, k)  places = NonZero(h) })",
      {{"w", {8, 8}}}));
  EXPECT_FALSE(traits[0].follows_weights || traits[0].has_predicted_size || traits[0].is_ranked);
  EXPECT_TRUE(traits[1].follows_weights && traits[1].is_ranked && !traits[1].has_predicted_size);
  EXPECT_THAT(traits[1].list_lengths, ElementsAre(3));
  EXPECT_TRUE(traits[2].has_predicted_size && !traits[2].is_ranked);
}

}  // namespace
}  // namespace onnxquant
