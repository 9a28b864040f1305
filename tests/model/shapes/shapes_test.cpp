#include <fmt/format.h>

#include <algorithm>

#include "base/random.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/passes/prepare.h"
#include "model/shapes/symbolic_shapes.h"

namespace onnxquant {
namespace {

using Values = std::map<std::string, std::int64_t>;

struct Formula {
  Expr expression;
  std::int64_t value;
};

// Builds a random expression, together with the value that the same arithmetic gives on plain numbers.
Formula random_formula(Random& random, const Values& symbols, int depth) {
  if (depth == 0) {
    const auto number = static_cast<std::int64_t>(random.below(9)) - 3;
    const std::string name = random.below(2) == 0 ? "a" : "b";
    return random.below(2) == 0 ? Formula{number, number} : Formula{Expr::symbol(name), symbols.at(name)};
  }
  const auto [left, l] = random_formula(random, symbols, depth - 1);
  const auto [right, r] = random_formula(random, symbols, depth - 1);
  const auto divisor = static_cast<std::int64_t>(1 + random.below(4));
  const std::vector<Formula> choices{{left + right, l + r},
                                     {left - right, l - r},
                                     {left * right, l * r},
                                     {min(left, right), std::min(l, r)},
                                     {max(left, right), std::max(l, r)},
                                     {floor_div(left, divisor), (l - (((l % divisor) + divisor) % divisor)) / divisor}};
  return choices[random.below(choices.size())];
}

TEST(Expr, SimplifyingKeepsTheValue) {
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    const Values symbols{{"a", random.below(12)}, {"b", random.below(12)}};
    const auto [expression, value] = random_formula(random, symbols, 3);
    ASSERT_EQ(expression.evaluate(symbols), value) << "seed " << seed << ": " << expression.text();
  }
}

TEST(Expr, EqualSizesHaveOneForm) {
  const Expr a = Expr::symbol("a");
  const Expr b = Expr::symbol("b");
  EXPECT_EQ((a + b) * 4 - b * 4, 4 * a);
  EXPECT_EQ(floor_div(a * b * 12, b * 3), a * 4);
  EXPECT_EQ(min(a, a + 1), a);
}

// Makes every tensor an output, runs the model, and compares each inferred size with the real one.
void expect_true_shapes(Model model, const Values& sizes) {
  const SymbolicShapes shapes = infer_symbolic_shapes(model, InputSizes::named);
  std::vector<std::string> dims;
  for (const auto& [name, size] : sizes) dims.push_back(fmt::format("{}={}", name, size));
  const Feed feed = random_feed(model, 1, dims);
  model.graph.outputs.clear();
  for (const Node& node : model.graph.nodes) {
    for (const std::string& name : node.outputs)
      model.graph.outputs.push_back({.name = name, .type = {.element = shapes.at(name).element}});
  }
  const std::vector<Tensor> real = run(model, feed);
  for (std::size_t at = 0; at < real.size(); ++at) {
    const std::string& name = model.graph.outputs[at].name;
    ASSERT_TRUE(shapes.at(name).shape) << name;
    Shape inferred;
    std::string text;
    for (const Expr& size : *shapes.at(name).shape) {
      inferred.push_back(size.evaluate(sizes).value_or(-1));
      text += size.text() + "; ";
    }
    ASSERT_EQ(inferred, real[at].shape()) << name << ": " << text;
  }
}

class StockExport : public testing::TestWithParam<const char*> {
 protected:
  static Model load() {
    Model model = load_model(project_file(fmt::format("tests/fixtures/{}.onnx", GetParam()))).model;
    normalize(model);
    return model;
  }
};

TEST_P(StockExport, EveryShapeResolvesAndIsRightAtTwoSizes) {
  expect_true_shapes(load(), {{"batch", 1}, {"tokens", 5}});
  expect_true_shapes(load(), {{"batch", 3}, {"tokens", 11}});
}

TEST_P(StockExport, PreparationKeepsTheOutputsAtTwoSizes) {
  Log log;
  const Model prepared = prepare(load(), {}, run_constants, log);
  EXPECT_EQ(full_check(prepared), "");
  EXPECT_GT(sqnr_db(load(), prepared, random_feed(prepared, 1, {"batch=1", "tokens=5"})), 100);
  EXPECT_GT(sqnr_db(load(), prepared, random_feed(prepared, 2, {"batch=3", "tokens=11"})), 100);
}

TEST_P(StockExport, QuantizesAndStaysDynamic) {
  const Quantized outcome = quantized(load());
  EXPECT_THAT(outcome.result.float_nodes, IsEmpty());
  EXPECT_GT(sqnr_db(load(), outcome.model, random_feed(load(), 77, {"batch=2", "tokens=6"}), /*fused=*/true), 25);
}

INSTANTIATE_TEST_SUITE_P(Transformers, StockExport,
                         testing::Values("bert_traced", "bert_dynamo", "vit_traced", "vit_dynamo", "llama_traced",
                                         "llama_dynamo"),
                         [](const auto& test) { return test.param; });

TEST(SymbolicShapes, FollowWindowsSlicesAndPadsAtAnySize) {
  const Model model = parse_model(R"(g (float[n,2,h,w] x) => (float[?,?] y)
      <int64[1] one = {1}, int64[1] far = {9}, int64[1] axis = {3}, int64[8] pads = {0,0,1,0,0,0,2,1},
       float[4] zoom = {1,1,2,2}, int64[2] rows = {0,-1}> {
      c = Conv<strides=[2,2], pads=[1,0,1,0]>(x, k)
      p = MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(c)
      u = ConvTranspose<strides=[3,3]>(p, k)
      s = Slice(u, one, far, axis)
      d = Pad(s, pads)
      z = Resize(d, , zoom)
      j = Concat<axis=2>(z, z)
      y = Reshape(j, rows) })",
                                  {{"k", {2, 2, 3, 3}}});
  for (std::int64_t size = 7; size < 20; ++size)
    expect_true_shapes(model, {{"n", 1 + (size % 2)}, {"h", size}, {"w", 30 - size}});
}

TEST(SymbolicShapes, AnUnknownOperatorIsNoError) {
  const Model model =
      parse_model("g (float[n,4] x) => (float[?,?] y) { h = local.Mystery(x)  y = Relu(h)  z = Relu(x) }");
  const SymbolicShapes shapes = infer_symbolic_shapes(model, InputSizes::named);
  EXPECT_FALSE(shapes.at("h").shape);
  EXPECT_EQ(shapes.at("z").shape, (Exprs{Expr::symbol("n"), 4}));
}

}  // namespace
}  // namespace onnxquant
