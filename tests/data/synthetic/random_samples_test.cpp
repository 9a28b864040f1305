#include "data/synthetic/random_samples.h"

#include <algorithm>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using Texts = std::vector<std::string>;

Feed draw(const Model& model, const Texts& inputs = {}, const Texts& dims = {}, std::uint64_t seed = 0) {
  Log log;
  return random_samples(model, {.size = 1, .seed = seed, .inputs = inputs, .dims = dims}, log)->read(0);
}

TEST(RandomSamples, CoverEveryElementType) {
  Model model = parse_model("g (float[64] x) => () {}");
  for (int number = 1; number <= static_cast<int>(ElementType::int2); ++number) {
    const auto type = static_cast<ElementType>(number);
    model.graph.inputs[0].type.element = type;
    const Tensor tensor = draw(model).at("x");
    EXPECT_EQ(tensor.type(), type);
    EXPECT_EQ(tensor, draw(model).at("x")) << name_of(type);
    EXPECT_NE(tensor, draw(model, {}, {}, 1).at("x")) << name_of(type);
  }
}

TEST(RandomSamples, SizeOpenDimensionsByName) {
  const Model model = parse_model("g (float[batch,frames,3] x, float[batch,frames] z) => () {}");
  EXPECT_EQ(draw(model).at("x").shape(), (Shape{1, 8, 3}));
  EXPECT_EQ(draw(model, {}, {"frames=20", "batch=2"}).at("z").shape(), (Shape{2, 20}));
  EXPECT_EQ(draw(model, {"x=(4,5,3)"}).at("z").shape(), (Shape{4, 5}));
}

TEST(RandomSamples, KeepIndicesInTheirTableAndMasksInOnePiece) {
  const Model model =
      parse_model(R"(g (int64[1,500] ids, int64[6,20] attention_mask, int64[1,4] position_ids) => (float[1,500,2] y) {
      c = Cast<to=6>(ids)  y = Gather(table, c) })",
                  {{"table", {30, 2}}});
  const Feed feed = draw(model);
  EXPECT_EQ(std::ranges::min(to_integers(feed.at("ids"))), 0);
  EXPECT_EQ(std::ranges::max(to_integers(feed.at("ids"))), 29);
  EXPECT_THAT(to_integers(feed.at("position_ids")), ElementsAre(0, 1, 2, 3));
  for (std::size_t row = 0; row < 6; ++row) {
    const auto mask = feed.at("attention_mask").values<std::int64_t>().subspan(row * 20, 20);
    EXPECT_TRUE(mask.front() == 1 && std::ranges::is_sorted(mask, std::greater{}));
  }
}

TEST(RandomSamples, KeepADivisorAwayFromZero) {
  const Feed feed = draw(parse_model(R"(g (float[500] x, float[500] speed, float[500] heat) => (float[500] y) {
      same = Identity(speed)  slow = Div(x, same)  cold = Reciprocal(heat)  y = Mul(slow, cold) })"));
  EXPECT_LT(std::ranges::min(to_floats(feed.at("x"))), 0.1);
  for (const char* name : {"speed", "heat"}) EXPECT_THAT(to_floats(feed.at(name)), Each(AllOf(Gt(0.49), Lt(1.51))));
}

TEST(RandomSamples, FollowTheGivenDistribution) {
  const Model model = parse_model("g (float[2000] x) => () {}");
  const auto extremes = [&](const std::string& spec) {
    return std::ranges::minmax(to_floats(draw(model, {spec}).at("x")));
  };
  EXPECT_NEAR(extremes("x=float32(2000):U10").min, 0, 0.01);
  EXPECT_NEAR(extremes("x=float32(2000):U10").max, 1, 0.01);
  EXPECT_NEAR(extremes("x=:U(-5,-3)").max, -3, 0.01);
  EXPECT_LT(extremes("x=:N01").min, -2.5);
}

TEST(RandomSamples, RejectASpecThatDoesNotFitTheModel) {
  const auto error = [](const std::string& spec) {
    return error_of([&] { draw(parse_model("g (float[n,3] x) => () {}"), {spec}); });
  };
  EXPECT_THAT(error("z=(1,3)"), rejects_with("it has 'x'"));
  EXPECT_THAT(error("x=(1,4)"), rejects_with("(n, 3)"));
  EXPECT_THAT(error("x=int64"), rejects_with("float32"));
  EXPECT_THAT(error("x=(1,3):Q"), rejects_with("distribution"));
}

}  // namespace
}  // namespace onnxquant
