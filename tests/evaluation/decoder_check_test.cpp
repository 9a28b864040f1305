#include "evaluation/decoder_check.h"

#include "helpers/decoders.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/shapes/symbolic_shapes.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

TEST(NextToken, ScoresAreThoseOfTheDefinition) {
  const auto logs = [](std::vector<float> values) {
    for (float& value : values) value = std::log(value) + 7;
    return Tensor::of({1, 2, 2}, std::move(values));
  };
  const NextTokenScores scores(logs({0.8F, 0.2F, 0.6F, 0.4F}), logs({0.8F, 0.2F, 0.25F, 0.75F}), TokenIds{1, 0, 1});
  EXPECT_EQ(scores.tokens(), 2);
  EXPECT_NEAR(scores.kl(), ((0.6 * std::log(0.6 / 0.25)) + (0.4 * std::log(0.4 / 0.75))) / 2, 1e-5);
  EXPECT_NEAR(scores.expected_perplexity(), 1 / std::sqrt(0.8 * 0.4), 1e-4);
  EXPECT_NEAR(scores.actual_perplexity(), 1 / std::sqrt(0.8 * 0.75), 1e-4);
  EXPECT_EQ(scores.agreement(), 0.5);

  const Tensor masked = logs({1, 0, 1, 0});
  const Tensor broken = logs({-1, 1, 1, 1});
  EXPECT_EQ(NextTokenScores(masked, masked, TokenIds{0, 0}).kl(), 0);
  EXPECT_GT(NextTokenScores(masked, broken, TokenIds{0, 0}).kl(), 10);
  EXPECT_THAT(error_of([&] { NextTokenScores(broken, masked, TokenIds{0, 0}); }), fails_with("NaN"));
}

TEST(DecoderCheck, AModelThatIsRunInPartsGivesTheSameFigures) {
  using enum DecoderShape::Style;
  std::vector<TokenIds> windows(2);
  for (std::int64_t at = 0; at < 300; ++at) windows[at % 2].push_back(at * at % 180);
  for (const auto style : {plain, merged, fused}) {
    const Model model = tiny_decoder({.style = style});
    Emission changed{model};
    initializer(changed.model, "wv1") = random_tensor({64, 32}, 77, -0.2, 0.2);
    Log log;
    const Executor executor{.threads = 2, .log = &log};
    const auto check = [&](std::uint64_t memory) {
      return *DecoderCheck(model, *find_decoder(model), windows, 1, memory, executor)
                  .verify(changed, {})
                  .language_model;
    };
    const LanguageCheck whole = check(1U << 30U);
    const LanguageCheck parts = check(0);
    EXPECT_EQ(whole.scores.tokens(), 298);
    EXPECT_GT(whole.scores.kl(), 0.01);
    EXPECT_NEAR(parts.scores.kl(), whole.scores.kl(), 1e-5);
    EXPECT_NEAR(parts.scores.expected_perplexity(), whole.scores.expected_perplexity(), 0.01);
    EXPECT_TRUE(whole.decode_ms.before && !parts.decode_ms.before && parts.decode_ms.after);
  }
}

TEST(DecoderCheck, TheShapesAfterFusedOperatorsAreThoseThatTheRuntimeGives) {
  Model model = parse_model(R"(g (float[b, n, 32] x, int64[b, n] at) => (float[b, n, 32] y) {
      turned = com.microsoft.RotaryEmbedding<num_heads=2>(x, at, cos, sin)
      seen, keys, values = com.microsoft.MultiHeadAttention<num_heads=2>(turned, x, x)
      normed, , , sum = com.microsoft.SkipLayerNormalization(seen, x, gain)
      y = SimplifiedLayerNormalization(sum, gain) })",
                            {{"cos", {8, 8}}, {"sin", {8, 8}}, {"gain", {32}}});
  const SymbolicShapes shapes = infer_symbolic_shapes(model, InputSizes::named);
  model.graph.outputs.clear();
  for (const char* name : {"turned", "seen", "keys", "values", "normed", "sum", "y"})
    model.graph.outputs.push_back({.name = name});
  const Feed feed{{"x", random_tensor({3, 5, 32}, 1)},
                  {"at", from_integers(ElementType::int64, {3, 5}, TokenIds(15, 1))}};
  for (std::size_t at = 0; const Tensor& output : run(model, feed)) {
    const std::string& name = model.graph.outputs[at++].name;
    const Exprs shape = shapes.at(name).shape.value();
    ASSERT_EQ(shape.size(), output.rank()) << name;
    // The length of a cache is left open.
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape.size() == 4 && axis == 2) continue;
      EXPECT_EQ(shape[axis].evaluate({{"b", 3}, {"n", 5}}), output.shape()[axis]) << name;
    }
  }
}

}  // namespace
}  // namespace onnxquant
