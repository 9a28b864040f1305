#include <fmt/format.h>

#include "base/json/json_file.h"
#include "base/random.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/index.h"
#include "model/passes/prepare.h"
#include "quant/algorithms/channel_groups.h"

namespace onnxquant {
namespace {

Model prepared(const std::string& graph, const Weights& weights) {
  Log log;
  return prepare(parse_model(graph, weights), {.optimization = false}, run_constants, log);
}

// Gives every free channel a random factor, and returns how many there are.
std::size_t expect_exact(const Model& model) {
  std::vector<Rescaling> rescalings;
  std::size_t free = 0;
  Random random(1);
  const GraphIndex index(model);
  for (const ChannelGroup& group : find_channel_groups(index)) {
    Exponents exponents;
    for (const bool fixed : group.fixed)
      exponents.push_back(fixed ? std::int8_t{0} : static_cast<std::int8_t>(1 + random.below(30)));
    free += static_cast<std::size_t>(std::ranges::count(group.fixed, false));
    for (const auto& [node, side, map] : group.ends) {
      Rescaling& part = rescalings.emplace_back(Rescaling{node->name, side, {}, map.trailing_axes});
      for (const std::size_t channel : map.channels) part.exponents.push_back(exponents[channel]);
    }
  }
  Model rescaled = model;
  rescale_channels(rescaled, read_rescalings(rescalings_json(rescalings)));
  EXPECT_EQ(full_check(rescaled), "");
  EXPECT_GT(sqnr_db(model, rescaled, random_feed(model)), 110);
  return free;
}

struct Middle {
  std::string nodes;  // These lead from h, which is (1, 8, 4, 4), to m, which has 8 channels.
  std::size_t free_channels;
};

TEST(Rescaling, LeavesTheOutputsAsTheyWere) {
  const std::vector<Middle> middles{
      {"m = Relu(h)", 8},
      {"r = PRelu(h, k) m = MaxPool<kernel_shape = [2, 2]>(r)", 8},
      {"m = Conv<group = 8>(h, depthwise)", 16},
      {"m = Conv<group = 2>(h, grouped, b)", 16},
      {"m = ConvTranspose<group = 2>(h, grouped, b)", 16},
      {"c = Conv(h, square) m = Add(c, h)", 8},
      {"m = Add(h, k)", 8},
      {"g = GlobalAveragePool(h) c = Conv(g, square) s = Sigmoid(c) m = Mul(h, s)", 8},
      {"p, q = Split<axis = 1>(h) t = Tanh(p) m = Concat<axis = 1>(q, t)", 4},
      {"r = Reshape(h, apart) t = Transpose<perm = [0, 2, 1, 3, 4]>(r) m = Reshape(t, whole)", 8},
      {"r = Reshape(h, pairs) t = Transpose<perm = [1, 0, 2]>(r) u = Gather(t, one) v = Concat<axis = 0>(u, u) m = "
       "Reshape(v, whole)",
       8},
      {"t = Transpose<perm = [0, 2, 3, 1]>(h) n = LayerNormalization(t, b, b2) m = Transpose<perm = [0, 3, 1, 2]>(n)",
       8},
      {"s = Slice(h, from, to, axis, step) m = Concat<axis = 1>(s, s)", 8},
      {"m = Pad(h, around)", 8},
      {"m = ReduceMean<axes = [2]>(h)", 8},
      {"m = Resize(h, , twice)", 8},
      // None of these passes a factor through.
      {"m = Pad(h, around, six)", 0},
      {"m = Clip(h, , six)", 0},
      {"m = Add(h, six)", 0},
      {"s = Sigmoid(h) m = Mul(h, s)", 0},
      {"m = Mul(h, h)", 0},
      {"m = Softmax<axis = 1>(h)", 0},
      {"s = ReduceMean<axes = [1]>(h) m = Sub(h, s)", 0},
      {"t = Transpose<perm = [0, 2, 1, 3]>(h) m = Reshape(t, whole)", 0}};
  for (const auto& [nodes, free_channels] : middles) {
    SCOPED_TRACE(nodes);
    const Model model = prepared(R"(g (float[1,3,4,4] x) => (float[1,2,?,?] y)
      <int64[5] apart = {1, 2, 4, 4, 4}, int64[4] whole = {1, 8, 4, 4}, int64[3] pairs = {4, 2, 16}, int64 one = {1}, float six = {0.25},
       int64[1] from = {1}, int64[1] to = {8}, int64[1] axis = {1}, int64[1] step = {2}, int64[8] around = {0, 0, 1, 1, 0, 0, 1, 1},
       float[4] twice = {1, 1, 2, 2}> { h = Conv(x, first, bias) )" +
                                     nodes + " y = Conv(m, last) }",
                                 {{"first", {8, 3, 1, 1}},
                                  {"bias", {8}},
                                  {"last", {2, 8, 1, 1}},
                                  {"k", {8, 1, 1}},
                                  {"depthwise", {8, 1, 3, 3}},
                                  {"grouped", {8, 4, 1, 1}},
                                  {"square", {8, 8, 1, 1}},
                                  {"b", {8}},
                                  {"b2", {8}}});
    EXPECT_EQ(expect_exact(model), free_channels);
  }
}

TEST(Rescaling, FollowsChannelsIntoMatMuls) {
  EXPECT_EQ(expect_exact(prepared(
                R"(g (float[n,3,2,2] x) => (float[n,2] y) {
    c = Conv(x, a) f = Flatten(c) g = Gemm<transB = 1>(f, b, bias) r = Relu(g) m = MatMul(r, d) s = Add(e, m) y = MatMul(s, last) })",
                {{"a", {4, 3, 1, 1}}, {"b", {5, 16}}, {"bias", {1}}, {"d", {5, 6}}, {"e", {6}}, {"last", {6, 2}}})),
            4 + 5 + 6);
}

TEST(Rescaling, LeavesWhatIsAnOutput) {
  EXPECT_EQ(
      expect_exact(prepared("g (float[1,4] x) => (float[1,4] h, float[1,4] y) { h = MatMul(x, a) y = MatMul(h, b) }",
                            {{"a", {4, 4}}, {"b", {4, 4}}})),
      0);
}

TEST(Rescaling, InsertsOneMulForAllReaders) {
  const Model model =
      prepared("g (float[2,3] x) => (float[2,4] y) { [p] m = MatMul(x, a) [q] n = MatMul(x, b) y = Add(m, n) }",
               {{"a", {3, 4}}, {"b", {3, 4}}});
  Model rescaled = model;
  rescale_channels(rescaled, std::vector<Rescaling>{{"p", Rescaling::Side::inserted, {-9, 0, 20}},
                                                    {"q", Rescaling::Side::inserted, {-9, 0, 20}}});
  EXPECT_THAT(op_types(rescaled), ElementsAre("Mul", "MatMul", "MatMul", "Add"));
  EXPECT_GT(sqnr_db(model, rescaled, random_feed(model)), 110);
  EXPECT_THAT(error_of([&] { rescale_channels(rescaled, std::vector<Rescaling>{{"p", Rescaling::Side::input, {1}}}); }),
              fails_with("has 3 channels"));
  EXPECT_THAT(error_of([&] { rescale_channels(rescaled, std::vector<Rescaling>{{"gone"}}); }),
              fails_with("no such node"));
}

}  // namespace
}  // namespace onnxquant
