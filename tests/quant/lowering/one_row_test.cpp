#include <fmt/format.h>

#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "quant/lowering/lowered.h"
#include "quant/lowering/lowering.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

using testing::ContainsRegex;

// A model that makes `t` from the product `m` by `nodes`, and then reads one of its 5 rows.
Model row_reader(const std::string& nodes, int row = 0, const std::string& outputs = "float[n,16] y") {
  return parse_model(
      fmt::format(R"(g (float[n,5,16] x) => ({}) <int64 row = {{{}}}, float two = {{2}}> {{
          [first] m = MatMul(x, w)  {}  y = Gather<axis=1>(t, row) }})",
                  outputs, row, nodes),
      {{"w", {16, 16}}, {"v", {16, 16}}, {"b", {16}}, {"table", {5, 16}}, {"line", {1, 1, 16}}, {"mixer", {5, 5}}}, 17);
}

// Returns the number of rows that the first MatMul computes. The model must give what `source` does.
std::int64_t rows_computed(const Model& source) {
  const Feed feed{{"x", random_tensor({2, 5, 16}, 1)}};
  Model model = lowered_exactly(source, compute_one_row, feed);
  model.graph.outputs.push_back({.name = std::ranges::find(model.graph.nodes, "MatMul", &Node::op_type)->output(0)});
  return Session(model).run(feed).back().shape().at(1);
}

TEST(OneRow, OnlyTheRowThatIsReadIsComputed) {
  for (const int row : {0, -1}) {
    for (const char* nodes :
         {"t = Add(m, b)", "s = Add(m, x)  t = LayerNormalization(s, b, b)", "s = Add(m, table)  t = Mul(s, line)",
          "e = Erf(m)  g = Mul(m, e)  t = MatMul(g, v)", "u = ReduceMean<axes=[2]>(m)  d = Sub(m, u)  t = Pow(d, two)"})
      EXPECT_EQ(rows_computed(row_reader(nodes, row)), 1) << nodes << row;
  }
}

TEST(OneRow, RowsThatMixAreAllComputed) {
  for (const char* nodes : {"t = Softmax<axis=1>(m)", "t = MatMul(mixer, m)",
                            "u = ReduceMean<axes=[1]>(m)  t = Sub(m, u)", "t = LayerNormalization<axis=1>(m, table)",
                            "k = Transpose<perm=[0,2,1]>(m)  s = MatMul(m, k)  t = MatMul(s, m)"})
    EXPECT_EQ(rows_computed(row_reader(nodes)), 5) << nodes;
}

TEST(OneRow, RowsThatOthersReadAreAllComputed) {
  EXPECT_EQ(rows_computed(row_reader("t = Tanh(m)", 0, "float[n,16] y, float[n,5,16] t")), 5);
  EXPECT_EQ(rows_computed(row_reader("t = Tanh(m)  z = Sigmoid(m)", 0, "float[n,16] y, float[n,5,16] z")), 5);
  EXPECT_EQ(rows_computed(row_reader("t = Tanh(m)", 2)), 5);
}

TEST(OneRow, AQuantizedClassifierStaysInIntegersAndCanBeCompared) {
  const Folder folder;
  folder.save("m.onnx",
              row_reader("a = Add(m, b)  e = Tanh(a)  [second] p = MatMul(e, v)  q = Add(p, b)  t = Add(q, x)"));
  folder.save_npz("d.npz", {{"x", random_tensor({24, 1, 5, 16}, 1)}});
  EXPECT_THAT(
      folder.quantize("-m m.onnx -o q.onnx --data d.npz --target cpu --no-float-where-faster --min-sqnr 30").out,
      HasSubstr("runs in integers: 2"));
  // One Gather cuts the input for both layers, and the other is the model's own.
  const std::vector<std::string> operators = op_types(load_model(folder / "q.onnx").model);
  EXPECT_EQ(operators.front(), "Gather");
  EXPECT_EQ(std::ranges::count(operators, "Gather"), 2);
  EXPECT_THAT(folder.quantize("compare -m m.onnx --quantized q.onnx --data d.npz").out,
              AllOf(ContainsRegex("MatMul +first"), ContainsRegex("MatMul +second")));
}

TEST(OneRow, AConvKeepsItsIntegerKernel) {
  const Model source = parse_model(R"(g (float[1,16,8,16] x) => (float[1,16,16] y) <int64 row = {0}> {
      c = Conv(x, k)  r = Relu(c)  m = MatMul(r, w)  y = Gather<axis=2>(m, row) })",
                                   {{"k", {16, 16, 1, 1}}, {"w", {16, 16}}});
  EXPECT_THAT(executed_op_types(close_after(source, {.target = Target::cpu, .float_where_faster = false}, 24)),
              Contains("QLinearConv"));
}

}  // namespace
}  // namespace onnxquant
