#include "evaluation/metrics/words.h"

#include "helpers/matchers.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

TEST(WordErrors, CountReplacedInsertedAndRemovedWords) {
  const auto counts = [](const std::string& expected, const std::string& actual) {
    const WordErrors found = WordErrors::of(expected, actual);
    return std::vector{found.errors, found.words};
  };
  EXPECT_THAT(counts("IT'S A FINE CAFÉ", " It's a fine café."), ElementsAre(0, 4));
  EXPECT_THAT(counts("one two three four", "one too three and four"), ElementsAre(2, 4));
  EXPECT_THAT(counts("one two three", "three"), ElementsAre(2, 3));
  EXPECT_THAT(counts("", "noise"), ElementsAre(1, 0));
  EXPECT_THAT(counts("今日は晴れ", "今日は雨れ"), ElementsAre(1, 5));
  EXPECT_DOUBLE_EQ(WordErrors::of("a b c d", "a b c").rate(), 25);
}

TEST(WordErrors, ABlankKeepsTwoEqualLettersOfACtcModelApart) {
  const Tensor logits = Tensor::of({1, 5, 2}, std::vector<float>{0, 1, 0, 1, 1, 0, 0, 1, 0, 1});
  EXPECT_THAT(ctc_tokens(logits), ElementsAre(1, 0, 1));
}

TEST(RootProbabilities, IgnoreAShiftOfTheLogits) {
  const Tensor logits = Tensor::of({2, 2}, std::vector<float>{0, std::log(3.0F), 100, 100 + std::log(3.0F)});
  EXPECT_THAT(to_floats(root_probabilities(logits)),
              testing::Pointwise(testing::FloatNear(1e-4F), {0.5F, 0.8660F, 0.5F, 0.8660F}));
}

}  // namespace
}  // namespace onnxquant
