// The figures of boxes, rankings and entities. Each expected value is worked out by hand from the metric's definition.

#include "evaluation/metrics/boxes.h"
#include "evaluation/metrics/entities.h"
#include "evaluation/metrics/rankings.h"
#include "evaluation/metrics/words.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

Box square_at(double left, double score = 1, std::int64_t category = 0) {
  return {left, 0, left + 10, 10, category, score};
}

TEST(MeanAveragePrecision, AveragesPrecisionOverRecall) {
  const BoxesByImage objects{{square_at(0), square_at(100)}};
  EXPECT_DOUBLE_EQ(mean_average_precision(objects, objects), 100);
  // The precision is 1 at the 51 levels of recall up to a half, and 2/3 at the other 50.
  EXPECT_NEAR(mean_average_precision(objects, {{square_at(0, 0.9), square_at(50, 0.8), square_at(100, 0.7)}}),
              100 * (51 + (50 * 2.0 / 3)) / 101, 1e-9);
  EXPECT_NEAR(mean_average_precision(objects, {{square_at(0, 0.9), square_at(0, 0.8)}}), 100 * 51.0 / 101, 1e-9);
}

TEST(MeanAveragePrecision, AveragesOverOverlapsAndCategories) {
  // An overlap of 8/12 passes four of the ten thresholds.
  EXPECT_NEAR(mean_average_precision({{square_at(0)}}, {{square_at(2)}}), 40, 1e-9);
  EXPECT_NEAR(mean_average_precision({{square_at(0), square_at(0, 1, 1)}}, {{square_at(0), square_at(0, 1, 2)}}), 50,
              1e-9);
}

TEST(MeanAveragePrecision, IgnoresDetectionsInACrowd) {
  const BoxesByImage objects{{{40, 0, 90, 50, 0, 1, true}, square_at(0)}};
  EXPECT_DOUBLE_EQ(mean_average_precision(objects, {{square_at(50, 0.9), square_at(70, 0.8), square_at(0, 0.7)}}), 100);
}

TEST(Boxes, YoloFormsGiveTheSameBoxes) {
  constexpr std::size_t anchors = 400;
  std::vector<float> anchors_last(6 * anchors);
  std::vector<float> with_objectness(anchors * 7);
  for (std::size_t anchor = 0; anchor < 2; ++anchor) {
    // The second anchor is a worse duplicate of the first.
    const float score = anchor == 0 ? 0.5F : 0.4F;
    for (std::size_t at = 0; const float value : {20.0F, 30.0F, 10.0F, 20.0F, 0.0F, score})
      anchors_last[(at++ * anchors) + anchor] = value;
    std::ranges::copy(std::array{20.0F, 30.0F, 10.0F, 20.0F, 0.5F, 0.0F, 2 * score}, &with_objectness[7 * anchor]);
  }
  for (const Tensor& output : {Tensor::of({1, 6, anchors}, anchors_last), Tensor::of({1, anchors, 7}, with_objectness),
                               Tensor::of({1, 1, 6}, std::vector<float>{15, 20, 25, 40, 0.5, 1})}) {
    EXPECT_THAT(yolo_boxes(output).value(),
                ElementsAre(ElementsAre(testing::FieldsAre(15, 20, 25, 40, 1, 0.5, false))));
  }
}

TEST(Boxes, DetrsLastClassMeansNoObject) {
  const Tensor logits = Tensor::of({1, 1, 3}, std::vector<float>{0, std::log(3.0F), std::log(4.0F)});
  const Tensor boxes = Tensor::of({1, 1, 4}, std::vector<float>{0.5, 0.5, 0.5, 1});
  EXPECT_THAT(detr_boxes(logits, boxes, true).value()[0],
              ElementsAre(testing::FieldsAre(0.25, 0, 0.75, 1, 1, testing::DoubleNear(3.0 / 8, 1e-6), false)));
  EXPECT_NEAR(detr_boxes(logits, boxes, false).value()[0].at(0).score, 0.8, 1e-6);
}

TEST(Rankings, SpearmanSharesTheRanksOfTies) {
  EXPECT_NEAR(spearman_correlation(std::vector<double>{1, 2, 3, 4}, std::vector<double>{1, 4, 9, 100}), 100, 1e-9);
  EXPECT_NEAR(spearman_correlation(std::vector<double>{1, 2, 2, 4}, std::vector<double>{4, 3, 2, 1}),
              -100 * std::sqrt(0.9), 1e-9);
}

TEST(Rankings, HitsAreTheBestTenInAnyOrder) {
  std::vector<double> expected(20);
  std::iota(expected.begin(), expected.end(), 0);
  std::vector<double> actual = expected;
  std::swap(actual[19], actual[10]);
  EXPECT_EQ(shared_hits(expected, actual), 10);
  std::swap(actual[12], actual[9]);
  EXPECT_EQ(shared_hits(expected, actual), 9);
}

TEST(Entities, CountOnlyWithTheSameWordsAndType) {
  using Tags = std::vector<std::string>;
  EntityCounts counts;
  counts.add(Tags{"B-PER", "I-PER", "O", "B-LOC", "B-LOC", "O", "B-ORG"},
             Tags{"I-PER", "I-PER", "O", "B-LOC", "I-LOC", "O", "B-PER"});
  EXPECT_THAT(counts, testing::FieldsAre(4, 3, 1));
  EXPECT_DOUBLE_EQ(counts.f1(), 200.0 / 7);
}

TEST(CharacterErrors, CountCharactersAndNotBytes) {
  EXPECT_DOUBLE_EQ(WordErrors::of_characters("Größe 10", "größe 1O").rate(), 25);
}

}  // namespace
}  // namespace onnxquant
