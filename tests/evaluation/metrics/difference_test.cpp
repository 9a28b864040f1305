#include "evaluation/metrics/difference.h"

#include <limits>

#include "helpers/matchers.h"

namespace onnxquant {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

double decibels(std::vector<float> expected, std::vector<float> actual) {
  return Difference(Tensor::vector(std::move(expected)), Tensor::vector(std::move(actual)))
      .accuracy("y")
      .sqnr_db.value();
}

TEST(Sqnr, IsTheRatioOfSignalToNoise) {
  EXPECT_DOUBLE_EQ(decibels({6, 8}, {6, 9}), 20);
  EXPECT_DOUBLE_EQ(decibels({6, 8, -infinity}, {6, 9, 0}), 20);
  EXPECT_EQ(decibels({0, 1}, {0, 1}), sqnr_limit_db);
}

TEST(Sqnr, AMaskIsNoSignal) {
  EXPECT_DOUBLE_EQ(decibels({6, 8, -1e9F}, {6, 9, -1.1e9F}), 20);
  EXPECT_LT(decibels({6, 8, -1e9F}, {6, 8, 0}), -100);
  EXPECT_DOUBLE_EQ(decibels({-6e4F, -8e4F}, {-6e4F, -9e4F}), 20);
}

TEST(Sqnr, ANewInfinityOrAnotherShapeIsTheWorstResult) {
  EXPECT_EQ(decibels({1, 2}, {1, infinity}), -sqnr_limit_db);
  EXPECT_EQ(decibels({1, 2}, {1}), -sqnr_limit_db);
}

TEST(Sqnr, LabelsHaveAnAgreement) {
  Difference total(Tensor::vector<std::int64_t>({1, 2}), Tensor::vector<std::int64_t>({1, 3}));
  total.add(Difference(Tensor::vector<std::int64_t>({4, 5}), Tensor::vector<std::int64_t>({4, 5})));
  EXPECT_EQ(total.accuracy("y").agreement, 0.75);
  EXPECT_FALSE(total.accuracy("y").sqnr_db);
}

TEST(Sqnr, AShareOfChangedLabelsCountsAsNoise) {
  std::vector<std::int64_t> labels(100);
  const Tensor expected = Tensor::vector(labels);
  labels[3] = 1;
  EXPECT_DOUBLE_EQ(Difference(expected, Tensor::vector(labels)).sqnr_db(), 20);
}

TEST(Sqnr, LargeNegativeValuesThatVaryAreNoMask) {
  EXPECT_NEAR(decibels({-6e4F, -8e4F, 0.5F}, {-6e4F, -9e4F, 0.5F}), 20, 1e-6);
}

TEST(Sqnr, NothingIsMeasuredWithoutAFiniteValue) {
  for (const Tensor& tensor : {Tensor::vector<float>({}), Tensor::vector<float>({infinity, std::nanf("")})}) {
    EXPECT_FALSE(Difference(tensor, tensor).is_measured());
    EXPECT_EQ(to_string(Difference(tensor, tensor).accuracy("y")), "not measured");
  }
}

}  // namespace
}  // namespace onnxquant
