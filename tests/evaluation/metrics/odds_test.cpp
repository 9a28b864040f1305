#include "evaluation/metrics/odds.h"

#include "evaluation/quality.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

Tensor two_classes(double log_odds) {
  const auto first = static_cast<float>(1 / (1 + std::exp(-log_odds)));
  return Tensor::of<float>({1, 2}, {first, static_cast<float>(1 / (1 + std::exp(log_odds)))});
}

Evaluation with_odds(double log_odds, double error) {
  return {.odds = {{Odds::of(two_classes(log_odds), two_classes(log_odds + error))}}};
}

TEST(Odds, AConfidentSampleShowsWhatATieWouldSuffer) {
  EXPECT_GT(Difference(two_classes(8), two_classes(8.2)).sqnr_db(), 80);
  // At a tie, that error moves both probabilities by 0.05. At the imagined odds of 4 to 1, it moves them by 0.032. An
  // error that only one sample has shown counts three times.
  EXPECT_NEAR(expected_sqnr_db(with_odds(8, 0.2), with_odds(0, 0), 0).value(),
              db_of(3 * 2 * ((0.05 * 0.05) + (0.032 * 0.032)) / (1 + 0.5 + 0.68)), 0.05);
  EXPECT_NEAR(expected_sqnr_db(with_odds(40, 0.2), with_odds(40, 0), 0).value(), db_of(3 * 2 * 0.032 * 0.032 / 2.68),
              0.05);
  EXPECT_FALSE(expected_sqnr_db(with_odds(8, 0.2), {}, 0));
}

TEST(Odds, AreOnlyForAFewRowsOfProbabilities) {
  for (const Tensor& tensor : {Tensor::vector<float>({0.2F, 0.3F}), Tensor::vector<float>({2, -1}),
                               Tensor::of({100, 2}, std::vector(200, 0.5F))})
    EXPECT_FALSE(Odds::of(tensor, tensor));
}

}  // namespace
}  // namespace onnxquant
