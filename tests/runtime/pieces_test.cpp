#include <algorithm>

#include "analysis/closeness.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "runtime/session.h"

namespace onnxquant {
namespace {

std::ptrdiff_t count_kernels(const Session& session, const std::string& op_type) {
  return std::ranges::count(session.kernels(), op_type, &Kernel::op_type);
}

void expect_same_outputs(const Model& model, const Session& session) {
  const Feed feed = random_feed(model);
  EXPECT_EQ(worst_db(differences(run(model, feed), session.run(feed))), sqnr_limit_db);
}

TEST(Pieces, KeepEachIntegerKernel) {
  const Model model = quantized(residual_net(), {.target = Target::cpu}).model;
  const Session whole(model, {.lists_kernels = true});
  ASSERT_GT(count_kernels(whole, "QLinearConv"), 1);
  for (std::size_t nodes = 1; nodes < 12; ++nodes) {
    const Session pieces(model, {.lists_kernels = true, .most_nodes_whole = nodes});
    EXPECT_GT(pieces.pieces(), 1);
    for (const char* kernel : {"QLinearConv", "QLinearAdd", "QGemm"})
      EXPECT_EQ(count_kernels(pieces, kernel), count_kernels(whole, kernel)) << kernel << " in pieces of " << nodes;
  }
}

TEST(Pieces, ShowEachObservedTensorOnce) {
  const Model model =
      parse_model("g (float[4] x) => (float[4] y) { a = Neg(x)  b = Abs(a)  c = Add(a, b)  y = Mul(c, a) }");
  const auto seen_in = [&](std::size_t nodes) {
    std::map<std::size_t, std::vector<float>> seen;
    const Observer observer = [&](std::size_t tensor, std::span<float> values, const Shape&) {
      std::ranges::copy(values, std::back_inserter(seen[tensor]));
    };
    const Session session(model, {.observed = {"x", "a", "c", "y"}, .observer = observer, .most_nodes_whole = nodes});
    std::ignore = session.run(random_feed(model));
    return seen;
  };
  EXPECT_EQ(seen_in(100).size(), 4);
  for (const std::size_t nodes : {1, 2, 3}) EXPECT_EQ(seen_in(nodes), seen_in(100));
}

TEST(Pieces, PassOnWhatABranchCapturesAndOutputsThatAreReadAgain) {
  const Model model = parse_model(R"(g (float[4] x) => (float[4] a, float[4] y, float[4] x) <float zero = {0}> {
      a = Neg(x)  b = Abs(a)  sum = ReduceSum<keepdims = 0>(b)  positive = Greater(sum, zero)
      y = If(positive) <then_branch = t () => (float[4] u) { u = Add(a, b) },
                        else_branch = e () => (float[4] v) { v = Sub(x, b) }> })");
  const Session session(model, {.most_nodes_whole = 1});
  EXPECT_GT(session.pieces(), 3);
  expect_same_outputs(model, session);
}

TEST(Pieces, GiveWayToTheWholeWhereASequenceWouldCross) {
  const Model model = parse_model(R"(g (float[4] x) => (float[8] y) {
      both = SequenceConstruct(x, x)  y = ConcatFromSequence<axis = 0>(both) })");
  const Session session(model, {.most_nodes_whole = 1});
  EXPECT_EQ(session.pieces(), 1);
  expect_same_outputs(model, session);
}

TEST(Pieces, GiveWayToTheWholeWhereNodesAreNotSorted) {
  Model model = parse_model("g (float[4] x) => (float[4] y) { a = Neg(x)  y = Abs(a) }");
  model.graph.nodes.reverse();
  const Session session(model, {.most_nodes_whole = 1});
  EXPECT_EQ(session.pieces(), 1);
  expect_same_outputs(model, session);
}

}  // namespace
}  // namespace onnxquant
