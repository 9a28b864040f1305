#include "evaluation/gates.h"

#include "helpers/matchers.h"

namespace onnxquant {
namespace {

OutputCheck output_with(double sqnr_db) {
  return {.accuracy = {.name = "y", .sqnr_db = sqnr_db},
          .sqnr_db = sqnr_db,
          .spread = SampleSpread{},
          .values = 1000,
          .lower_bound_db = sqnr_db - 5,
          .should_vary = true};
}

std::string verdict_on(const Gates& gates, const Evidence& evidence, const OutputCheck& output,
                       const std::optional<TaskMetric>& metric = {}) {
  const auto refusal = judge(gates, {evidence, {&output, 1}, {}, metric});
  return refusal ? refusal->message() : "passed";
}

constexpr Evidence plenty{.samples = 32};

TEST(Gates, PassOnlyOnRealSamplesThatCalibrationDidNotSee) {
  const Gates gate{.min_sqnr = 20};
  EXPECT_EQ(verdict_on(gate, plenty, output_with(30)), "passed");
  for (const CheckedOn kind : {CheckedOn::random_inputs, CheckedOn::built_in_samples, CheckedOn::own_text})
    EXPECT_THAT(verdict_on(gate, {kind, 32}, output_with(30)), HasSubstr("made-up inputs"));
  EXPECT_EQ(verdict_on({.min_sqnr = 20, .accepts_random_inputs = true}, {CheckedOn::random_inputs, 8}, output_with(30)),
            "passed");
  EXPECT_THAT(verdict_on(gate, {CheckedOn::guessed_images, 32}, output_with(30)), HasSubstr("--scale"));
  EXPECT_THAT(verdict_on(gate, {CheckedOn::calibration_samples, 3}, output_with(30)), HasSubstr("too few samples"));
  EXPECT_THAT(verdict_on(gate, {.samples = 0}, output_with(30)), HasSubstr("differs from those of calibration"));
  EXPECT_THAT(verdict_on(gate, {.samples = 32, .readable_share = 0.4}, output_with(30)),
              HasSubstr("only 40% of the files"));
}

TEST(Gates, NeedAnOutputThatVaries) {
  OutputCheck constant = output_with(200);
  constant.varies = false;
  EXPECT_THAT(verdict_on({.min_sqnr = 20}, plenty, constant), HasSubstr("the same on all checked samples"));
}

TEST(Gates, HoldFewSamplesAgainstABound) {
  EXPECT_EQ(verdict_on({.min_sqnr = 20}, {.samples = 8}, output_with(22)), "passed");
  EXPECT_THAT(verdict_on({.min_sqnr = 20}, {.samples = 7}, output_with(22)), HasSubstr("as little as 17.0 dB"));
  EXPECT_EQ(verdict_on({.min_sqnr = 20}, {.samples = 7}, output_with(26)), "passed");

  const auto unchanged = [](std::size_t labelled, std::size_t unlabelled) {
    return TaskMetric{&metric_named("top1"), {90, 90}, true, labelled, {}, labelled, unlabelled};
  };
  EXPECT_EQ(verdict_on({.max_drop = 1}, plenty, output_with(30), unchanged(32, 0)), "passed");
  EXPECT_THAT(verdict_on({.max_drop = 1}, {.samples = 4}, output_with(30), unchanged(4, 0)),
              HasSubstr("may be as much as"));
  EXPECT_THAT(verdict_on({.max_drop = 1}, plenty, output_with(30), unchanged(8, 248)), HasSubstr("only 8 of the 256"));
}

TEST(Gates, ARuinedResultIsRefusedUnlessTheUserDecidesOtherwise) {
  EXPECT_THAT(verdict_on({.refuses_ruin = true}, plenty, output_with(9)), HasSubstr("ruined"));
  EXPECT_EQ(verdict_on({.refuses_ruin = true}, plenty, output_with(11)), "passed");
  EXPECT_EQ(verdict_on({.refuses_ruin = true}, {CheckedOn::random_inputs, 8}, output_with(9)), "passed");
  EXPECT_EQ(verdict_on({.min_sqnr = 5, .refuses_ruin = true}, plenty, output_with(9)), "passed");
  EXPECT_EQ(verdict_on({}, plenty, output_with(9)), "passed");
}

}  // namespace
}  // namespace onnxquant
