#include <fmt/format.h>

#include <algorithm>

#include "evaluation/metrics/difference.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"
#include "runtime/ort/session.h"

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

TEST(Pieces, RunOnBorrowedWeights) {
  const Model model = parse_model("g (float[2, 64] x) => (float[2, 64] y) { h = MatMul(x, v)  y = MatMul(h, w) }",
                                  {{"v", {64, 64}}, {"w", {64, 64}}});
  expect_same_outputs(model, Session(model, {.borrows_weights = true, .packs_borrowed = true}));
  EXPECT_THAT(Session(model, {.borrows_weights = true, .most_nodes_whole = 1}).run(random_feed(model)), SizeIs(1));
}

TEST(Pieces, AResumedRunSkipsWhatComesBeforeTheChange) {
  const Model model = parse_model(
      "g (float[4] x) => (float[4] y, float[4] a) { a = Neg(x)  b = Exp(a)  c = Add(a, b)  d = Mul(c, x)  y = Sub(d, "
      "b) }");
  const Feed feed = random_feed(model);
  for (std::size_t nodes = 1; nodes < 4; ++nodes) {
    const Session session(model, {.observed = {"a", "c", "d"}, .most_nodes_whole = nodes});
    const Checkpoints recorded = session.record(feed);
    for (const std::size_t changed : {0U, 1U, 2U, 1U}) {
      std::vector<std::size_t> seen;
      const TensorCallback change = [&](std::size_t tensor, std::span<float> values, const Shape&) {
        seen.push_back(tensor);
        if (tensor == changed) values[0] += 1;
      };
      const std::vector<Tensor> resumed = session.resume(feed, recorded, {&changed, 1}, change);
      if (changed == 2) {
        EXPECT_THAT(seen, Not(Contains(0)));
      }
      EXPECT_EQ(worst_db(differences(session.run(feed, change), resumed)), sqnr_limit_db) << nodes << ' ' << changed;
    }
  }
}

TEST(Pieces, ShowEachObservedTensorOnce) {
  const Model model =
      parse_model("g (float[4] x) => (float[4] y) { a = Neg(x)  b = Abs(a)  c = Add(a, b)  y = Mul(c, a) }");
  const auto seen_in = [&](std::size_t nodes) {
    std::map<std::size_t, std::vector<float>> seen;
    const TensorCallback observer = [&](std::size_t tensor, std::span<float> values, const Shape&) {
      std::ranges::copy(values, std::back_inserter(seen[tensor]));
    };
    const Session session(model, {.observed = {"x", "a", "c", "y"}, .most_nodes_whole = nodes});
    std::ignore = session.run(random_feed(model), observer);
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

TEST(Pieces, DoNotHoldATensorToAStaleShape) {
  const Model model = parse_model("g (float[n,4] x) => (float[n,4] y) <float[1,4] a> { a = Neg(x)  y = Abs(a) }");
  ASSERT_THAT(model.graph.value_infos, SizeIs(1));
  const Session session(model, {.most_nodes_whole = 1});
  EXPECT_EQ(session.pieces(), 2);
  EXPECT_EQ(session.run({{"x", random_tensor({3, 4}, 0)}}).at(0).shape(), (Shape{3, 4}));
}

TEST(Pieces, AreUsedForAllTimedModelsOrForNone) {
  const auto chain = [](int nodes) {
    std::string body;
    for (int at = 0; at < nodes; ++at) body += fmt::format("x{} = Tanh(x{}) ", at + 1, at);
    return parse_model(fmt::format("g (float[1] x0) => (float[1] x{}) {{ {} }}", nodes, body));
  };
  const Model small = chain(1000);
  const Model large = chain(5001);
  EXPECT_GT(Session(small, timed_like(large, 1)).pieces(), 1);
  EXPECT_EQ(Session(large, timed_like(small, 1)).pieces(), 1);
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

TEST(Pieces, OfALongBranchRunOnlyWhenItIsTaken) {
  const Model model = parse_model(R"(g (float[2, 2] x, bool long) => (float[2, 2] y) { a = Neg(x)
      b = If(long) <then_branch = t () => (float[2, 2] p) { c = MatMul(a, w)  d = Tanh(c)  e = Add(d, x)  p = Mul(e, a) },
                    else_branch = f () => (float[2, 2] q) { q = Abs(a) }>
      y = Sub(b, a) })",
                                  {{"w", {2, 2}}});
  const Session session(model, {.most_nodes_whole = 3});
  EXPECT_GT(session.pieces(), 4);
  Feed feed = random_feed(model);
  for (const std::int64_t taken : {0, 1}) {
    feed["long"] = convert(from_integers(ElementType::int64, {}, Shape{taken}), ElementType::boolean);
    EXPECT_EQ(worst_db(differences(run(model, feed), session.run(feed))), sqnr_limit_db);
  }
}

TEST(Pieces, OfABranchMayHaveTheNamesOfItsIfInAnotherOrder) {
  const Model model = parse_model(R"(g (float[4] x, bool c) => (float[4] p, float[4] q) {
      p, q = If(c) <then_branch = t () => (float[4] q, float[4] p) { a = Neg(x)  b = Tanh(a)  q = Exp(b)  p = Abs(a) },
                    else_branch = f () => (float[4] q, float[4] p) { d = Abs(x)  e = Tanh(d)  q = Neg(e)  p = Exp(d) }> })");
  const Session session(model, {.most_nodes_whole = 2});
  EXPECT_GT(session.pieces(), 2);
  expect_same_outputs(model, session);
}

}  // namespace
}  // namespace onnxquant
