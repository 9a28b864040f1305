#include <fmt/ranges.h>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/ops/lineage.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "quant/plan/build_plan.h"
#include "search/tuner/schemes.h"

namespace onnxquant {
namespace {

struct Mapped {
  explicit Mapped(Model source) : model(std::move(source)), index(model) {
    std::set<std::string> weighted;
    for (const Node* node : all_nodes(model.graph)) {
      if (weight_layout(index, *node)) weighted.insert(node->name);
    }
    for (const std::string& name : float_activations(index)) sizes[name] = 8;
    map = find_regions(index, weighted, sizes);
  }

  [[nodiscard]] std::vector<InsertionPoint> points(std::size_t leaf) const {
    return insertion_points(index, map.leaves[leaf], sizes, find_exact_tensors(index));
  }

  Model model;
  GraphIndex index;
  TensorSizes sizes;
  RegionMap map;
};

std::string outline(const RegionMap& map, const Region& region) {
  if (region.children.empty()) return map.leaves[region.leaves.at(0)].weighted->name;
  std::vector<std::string> parts;
  parts.reserve(region.children.size());
  for (const Region& child : region.children) parts.push_back(outline(map, child));
  return fmt::format("({})", fmt::join(parts, " "));
}

Model two_blocks() {
  return parse_model(R"(g (float[1,8] x) => (float[1,8] y) {
    [stem] s = MatMul(x, w0)
    [a1] p = MatMul(s, w1) q = Relu(p) [a2] r = MatMul(q, w2) t = Add(r, s)
    [b1] u = MatMul(t, w3) v = Relu(u) [b2] k = MatMul(v, w4) l = Add(k, t)
    [left] m = MatMul(l, w5) [right] n = MatMul(l, w6) o = Tanh(n) [join] z = MatMul(m, w7) y = Mul(z, o) })",
                     {{"w0", {8, 8}},
                      {"w1", {8, 8}},
                      {"w2", {8, 8}},
                      {"w3", {8, 8}},
                      {"w4", {8, 8}},
                      {"w5", {8, 8}},
                      {"w6", {8, 8}},
                      {"w7", {8, 8}}});
}

TEST(Regions, SplitWhereValuesDivergeAndConverge) {
  const Mapped mapped(two_blocks());
  EXPECT_EQ(outline(mapped.map, mapped.map.root), "(stem (a1 a2) (b1 b2) ((left right) join))");
}

TEST(Regions, RepeatedBlocksShareAPatternInAnyModel) {
  const Mapped mapped(two_blocks());
  const auto& blocks = mapped.map.root.children;
  EXPECT_EQ(blocks.at(1).signature, blocks.at(2).signature);
  EXPECT_NE(blocks.at(1).signature, blocks.at(3).signature);
  EXPECT_NE(mapped.map.leaves[1].signature, mapped.map.leaves[2].signature);
  const auto lone = [](std::int64_t rows) {
    return Mapped(parse_model("g (float[1,?] i) => (float[1,8] o) { h = MatMul(i, other) o = Relu(h) }",
                              {{"other", {rows, 8}}}))
        .map.leaves.at(0)
        .signature;
  };
  EXPECT_EQ(lone(8), mapped.map.leaves[1].signature);
  EXPECT_NE(lone(9), mapped.map.leaves[1].signature);
}

TEST(InsertionPoints, ResolveToTheEdgesOfEachInstance) {
  const Mapped mapped(two_blocks());
  ASSERT_EQ(mapped.points(2), mapped.points(4));
  const auto tensors = [&](std::size_t leaf) {
    std::vector<std::string> names;
    for (const InsertionPoint& point : mapped.points(2))
      names.push_back(site_of(mapped.map.leaves[leaf], point).tensor);
    return names;
  };
  EXPECT_THAT(tensors(2), ElementsAre("w2", "q", "s", "t"));
  EXPECT_THAT(tensors(4), ElementsAre("w4", "v", "t", "l"));
}

TEST(InsertionPoints, AreNeverBooleansSizesOrIndices) {
  const Mapped mapped(parse_model(R"(g (int64[3] ids, bool[3,8] keep, float[3,8] x) => (float[3,8] y, int64[3,1] best) {
    e = Gather(table, ids) s = Shape(x) f = Cast<to = 1>(s) size = ReduceProd(f) d = Div(e, size) y = Where(keep, d, x) best = ArgMax<axis = 1>(d) })",
                                  {{"table", {200, 8}}}));
  std::vector<std::string> names;
  for (const InsertionPoint& point : mapped.points(0)) names.push_back(site_of(mapped.map.leaves[0], point).tensor);
  EXPECT_THAT(names, UnorderedElementsAre("table", "x", "d", "y"));
}

TEST(Schemes, HaveStableHashes) {
  const Mapped mapped(two_blocks());
  const NodeFormat rules{.activation = Format{}};
  std::set<std::string> hashes;
  for (const Treatment treatment : {Treatment::none, Treatment::usual, Treatment::wide, Treatment::weights}) {
    hashes.insert(Scheme(mapped.points(2), treatment, rules).hash());
    EXPECT_TRUE(hashes.contains(Scheme(mapped.points(4), treatment, rules).hash()));
  }
  EXPECT_THAT(hashes, SizeIs(4));
  // Pattern caches store these hashes, so they must never change.
  EXPECT_EQ(Scheme(mapped.points(2), Treatment::usual, rules).hash(), "5feab4a463cfccca");
  EXPECT_EQ(mapped.map.leaves[2].signature, "259047345519f5a3");
}

TEST(Schemes, AreReadFromAnotherModel) {
  const Mapped mapped(two_blocks());
  const auto treatment = [&](const Options& options, std::size_t leaf) {
    const Model other = quantized(mapped.model, options).model;
    return treatment_in(GraphIndex(other), mapped.map.leaves[leaf], mapped.points(leaf), {.activation = Format{}});
  };
  EXPECT_EQ(treatment({.exclude_nodes = {"a1"}}, 1), Treatment::none);
  EXPECT_EQ(treatment({.exclude_nodes = {"a1"}}, 2), Treatment::usual);
  EXPECT_EQ(treatment({.precision = Precision::w8a16}, 2), Treatment::wide);
  EXPECT_EQ(treatment({.precision = Precision::int4}, 2), Treatment::nibbles);
  EXPECT_EQ(treatment({.target = Target::cpu, .float_where_faster = true}, 2), Treatment::weights);
}

}  // namespace
}  // namespace onnxquant
