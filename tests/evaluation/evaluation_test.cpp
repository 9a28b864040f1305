#include "evaluation/evaluation.h"

#include "data/synthetic/random_samples.h"
#include "evaluation/evaluator.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

Evaluation evaluation_of(const Tensor& expected, const Tensor& actual, const OutputTraits& traits = {}) {
  return Evaluation::of({SampleComparison({expected}, {actual}, {&traits, 1})});
}

TEST(Evaluation, JudgesScoresApartFromThePixelsBesideThem) {
  std::vector<float> values = to_floats(random_tensor({1, 20, 6}, 1, 0.5, 1));
  for (std::size_t at = 0; at < values.size(); ++at) values[at] *= at % 6 < 4 ? 600 : 1;
  const Tensor expected = Tensor::of({1, 20, 6}, values);
  for (std::size_t at = 0; at < values.size(); ++at) values[at] *= at % 6 < 4 ? 1 : 0.9F;
  const Evaluation evaluation = evaluation_of(expected, Tensor::of({1, 20, 6}, values));
  EXPECT_NEAR(evaluation.sqnr_db(0), 20, 0.1);
  EXPECT_EQ(evaluation.parts[0]->name(), "indices 4 to 5 of the last axis");
}

TEST(Evaluation, TheOffsetOfTokenLogitsIsNeitherSignalNorError) {
  const auto logits = [](float offset, float size) {
    std::vector<float> values(2000);
    for (std::size_t at = 0; at < values.size(); ++at) values[at] = offset + (at % 2 == 0 ? size : -size);
    return Tensor::of({1, 2, 1000}, std::move(values));
  };
  EXPECT_NEAR(evaluation_of(logits(-100, 1), logits(-90, 0.9F), {.are_logits = true}).sqnr_db(0), 20, 0.1);
  EXPECT_NEAR(evaluation_of(logits(-100, 1), logits(-100, 0.9F)).sqnr_db(0), 60, 0.1);
}

TEST(Evaluation, AShiftOfPhaseIsNoErrorOfASound) {
  const auto tone = [](double phase, double level) {
    std::vector<float> values(16000);
    for (std::size_t at = 0; at < values.size(); ++at)
      values[at] = static_cast<float>(level * std::sin((0.1 * static_cast<double>(at)) + phase));
    return Tensor::of({1, 1, 16000}, std::move(values));
  };
  EXPECT_GT(evaluation_of(tone(0, 0.5), tone(2, 0.5)).sqnr_db(0), 25);
  EXPECT_NEAR(evaluation_of(tone(0, 0.5), tone(0, 0.45)).sqnr_db(0), 20, 0.1);
  EXPECT_FALSE(evaluation_of(random_tensor({1, 16000}, 1), random_tensor({1, 16000}, 2)).are_spectra[0]);
}

TEST(Evaluation, ProbabilitiesNearZeroAreNeitherRuinedNorEvidence) {
  const Evaluation evaluation =
      evaluation_of(Tensor::vector(std::vector{1e-9F}), Tensor::vector(std::vector{0.0F}), {.has_probabilities = true});
  EXPECT_GT(evaluation.sqnr_db(0), 60);
  EXPECT_FALSE(evaluation.varies(0));
}

TEST(Evaluation, AStreamShowsAStateThatStandsStill) {
  const std::string start =
      R"(g (float[1,64] x, float[1,64] state) => (float[1,64] y, float[1,64] next) <float keep = {0.99}, float take = {0.01}, float steps = {40}> {
      kept = Mul(state, keep)  taken = Mul(x, take)  sum = Add(kept, taken)  y = MatMul(sum, w) )";
  const Model exact = parse_model(start + "next = Identity(sum) }", {{"w", {64, 64}}});
  const Model rounded =
      parse_model(start + "a = Mul(sum, steps)  b = Round(a)  next = Div(b, steps) }", {{"w", {64, 64}}});
  Log log;
  Samples samples{random_samples(exact, {.size = 4}, log), {0, 1, 2, 3}};
  const Executor executor{.log = &log};
  EXPECT_EQ(Evaluator(exact, samples, executor).evaluate(Session(rounded)).sqnr_db(0), sqnr_limit_db);
  samples.is_streamed = true;
  const Evaluation streamed = Evaluator(exact, samples, executor).evaluate(Session(rounded));
  EXPECT_LT(streamed.sqnr_db(0), 25);
  EXPECT_EQ(streamed.worst_probe(0)->name, "a stream of 512 steps");
}

}  // namespace
}  // namespace onnxquant
