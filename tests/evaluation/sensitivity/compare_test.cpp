#include "evaluation/sensitivity/compare.h"

#include <fmt/format.h>

#include "data/synthetic/random_samples.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/editor.h"
#include "model/tensor/convert.h"
#include "report/comparison/views.h"

namespace onnxquant {
namespace {

Comparison compared(const Model& model, const Model& quantized, std::size_t threads = 1) {
  Log log;
  const std::vector<std::string> distributions{"x=U(-1,1)"};
  const Samples samples{random_samples(model, {.size = 6, .inputs = distributions}, log), {0, 1, 2, 3, 4, 5}};
  Comparison comparison =
      compare(model, with_io_of(quantized, model), nullptr, samples, {.threads = threads, .log = &log});
  EXPECT_THAT(log.warnings(), IsEmpty());
  return comparison;
}

Model five_convolutions() {
  std::string nodes;
  Weights weights;
  for (int layer = 0; layer < 5; ++layer) {
    nodes += fmt::format("[conv{0}] c{0} = Conv<pads = [1, 1, 1, 1]>({1}, w{0}, b{0}) r{0} = Relu(c{0}) ", layer,
                         layer == 0 ? "x" : fmt::format("r{}", layer - 1));
    weights[fmt::format("w{}", layer)] = {8, 8, 3, 3};
    weights[fmt::format("b{}", layer)] = {8};
  }
  return parse_model("g (float[1,8,6,6] x) => (float[1,8,6,6] y) {" + nodes + "y = Neg(r4) }", weights);
}

void scale_constant(Model& model, const std::string& name, float factor) {
  Tensor& tensor = initializer(model, name);
  std::vector<float> values(tensor.values<float>().begin(), tensor.values<float>().end());
  for (float& value : values) value *= factor;
  tensor = Tensor::of(tensor.shape(), values);
}

const Comparison::Suspect& node_of(const Comparison& comparison, const std::string& name) {
  return comparison.nodes.at(static_cast<std::size_t>(
      std::ranges::find(comparison.nodes, name, &Comparison::Suspect::name) - comparison.nodes.begin()));
}

TEST(Compare, RanksAPlantedWeightFirstAndBlamesNoLaterNode) {
  const Model model = five_convolutions();
  for (int layer = 0; layer < 4; ++layer) {
    Model planted = quantized(model).model;
    scale_constant(planted, fmt::format("w{}_scale", layer), 0.6F);
    const Comparison comparison = compared(model, planted);
    EXPECT_EQ(comparison.nodes.at(0).name, fmt::format("conv{}", layer));
    EXPECT_EQ(comparison.suggestion.nodes.at(0), comparison.nodes[0].name);
    EXPECT_NEAR(comparison.weights.at(layer).error.sqnr_db(), 7.96, 0.1);
    EXPECT_LT(node_of(comparison, "conv4").inherited_db, 15);
    EXPECT_GT(node_of(comparison, "conv4").own_db, 30);
  }
}

Model many_layers(int layers) {
  std::string nodes;
  Weights weights;
  for (int layer = 0; layer < layers; ++layer) {
    nodes += fmt::format("[fc{0}] m{0} = MatMul(x, w{0}) ", layer);
    nodes += fmt::format("s{} = Add({}, m{}) ", layer, layer == 0 ? "x" : fmt::format("s{}", layer - 1), layer);
    weights[fmt::format("w{}", layer)] = {8, 8};
  }
  return parse_model(fmt::format("g (float[1,8] x) => (float[1,8] s{}) {{ {} }}", layers - 1, nodes), weights);
}

// Each run that ranks nodes takes the whole model, so one for each node would be quadratic.
TEST(Compare, RanksManyNodesWithFewerRunsThanThereAreNodes) {
  constexpr int layers = 600;
  const Model model = many_layers(layers);
  std::size_t runs = 0;
  Log log(nullptr, [&](std::string_view stage, std::size_t done, std::size_t total) {
    runs += stage == "Ranking nodes" && done < total ? 1 : 0;
  });
  compare(model, with_io_of(quantized(model).model, model), nullptr, {random_samples(model, {.size = 1}, log), {0}},
          {.threads = 1, .log = &log});
  EXPECT_THAT(runs, AllOf(Gt(0), Lt(layers)));
}

TEST(Compare, FindsAPlantedWeightAmongHundredsOfLayers) {
  const Model model = many_layers(300);
  Model planted = quantized(model).model;
  scale_constant(planted, "w173_scale", 0.3F);
  EXPECT_EQ(compared(model, planted).nodes.at(0).name, "fc173");
}

TEST(Compare, ShowsWhatANarrowRangeClips) {
  const Model model = five_convolutions();
  Model planted = quantized(model).model;
  scale_constant(planted, "c2_scale", 0.2F);
  scale_constant(planted, "b3_scale", 0.2F);
  const Comparison comparison = compared(model, planted);
  for (const auto& tensor : comparison.tensors)
    EXPECT_EQ(tensor.clipped_share() > 0.05, tensor.name == "r2") << tensor.name;
  EXPECT_EQ(comparison.nodes.at(0).name, "conv2");
  EXPECT_THAT(comparison.suggestion.nodes, Contains("conv3"));
}

TEST(Compare, TheSuggestionHelps) {
  Model model = five_convolutions();
  // One huge weight on a channel that is always zero leaves few quantized values for the others.
  std::vector<float> biases(8, 0.1F);
  biases[0] = -1e3F;
  initializer(model, "b1") = Tensor::vector(biases);
  std::vector<float> values(initializer(model, "w2").values<float>().begin(),
                            initializer(model, "w2").values<float>().end());
  values[0] = 100;
  initializer(model, "w2") = Tensor::of({8, 8, 3, 3}, values);

  const Quantized first = quantized(model);
  const Comparison comparison = compared(model, first.model);
  EXPECT_EQ(comparison.nodes.at(0).name, "conv2");
  const double helped = compared(model, quantized(model, {.exclude_nodes = comparison.suggestion.nodes}).model)
                            .outputs[0]
                            .fused.sqnr_db();
  EXPECT_GT(helped, comparison.outputs[0].fused.sqnr_db() + 10);
  EXPECT_NEAR(helped, comparison.suggestion.after_db, 3);
}

TEST(Compare, SaysWhenTheFusedRunDiffers) {
  EXPECT_FALSE(compared(five_convolutions(), quantized(five_convolutions()).model).fusion_differs);
  // The runtime fuses these to MatMulNBits, which rounds its input to 8 bits. Only `second` has loud channels in that.
  Model model = parse_model(R"(g (float[4,64] x) => (float[4,64] y) {
      [first] a = MatMul(x, u)  b = Mul(a, loud)  [second] y = MatMul(b, v) })",
                            {{"u", {64, 64}}, {"v", {64, 64}}, {"loud", {4, 64}}});
  std::vector<float> loud(4UL * 64, 1);
  std::vector<float> weights = to_floats(initializer(model, "v"));
  for (std::size_t at = 0; at < loud.size(); at += 16) loud[at] = 200;
  for (std::size_t at = 0; at < weights.size(); ++at) weights[at] *= at / 64 % 16 == 0 ? 0 : 1;
  initializer(model, "loud") = Tensor::of({4, 64}, loud);
  initializer(model, "v") = Tensor::of({64, 64}, weights);

  const Options options{.precision = Precision::int4, .block_size = 32, .equalize = false, .smooth = false};
  const Comparison comparison = compared(model, quantized(model, options).model);
  EXPECT_THAT(remarks(comparison), ElementsAre(HasSubstr("The fused run differs")));
  EXPECT_EQ(comparison.nodes.at(0).name, "second");
  EXPECT_GT(comparison.nodes[0].own_db, comparison.nodes[0].fused_own_db.value() + 6);
}

TEST(Compare, ReadsEveryFormat) {
  const Model model = residual_net();
  std::vector<Options> formats{
      {.target = Target::cpu}, {.target = Target::tensorrt}, {.target = Target::qnn}, {.integer_io = true}};
  for (const Precision precision :
       {Precision::int16, Precision::int4, Precision::w4a16, Precision::dynamic, Precision::fp8, Precision::fp16})
    formats.push_back({.precision = precision});
  for (const Options& options : formats) {
    const Quantized outcome = quantized(model, options);
    const Comparison comparison = compared(model, outcome.model);
    EXPECT_EQ(comparison.weights.size(), outcome.result.quantized_nodes) << &options - formats.data();
    EXPECT_GT(comparison.tensors.size(), 4);
    for (const auto& weight : comparison.weights) EXPECT_GT(weight.error.sqnr_db(), 15) << weight.name;
    for (const auto& tensor : comparison.tensors) EXPECT_GT(tensor.error.sqnr_db(), 10) << tensor.name;
  }
}

TEST(Compare, ReadsTheFormsOfOtherTools) {
  const Model model = parse_model(R"(g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {1, 2, 3, -4}> {
    [first] m = MatMul(x, w)  r = Relu(m)  [second] y = MatMul(r, w) })");
  const std::string opening =
      R"(g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {1, 2, 3, -4}, int8[2,2] w_quantized = {1, 2, 3, 4},
    float w_scale = {1}, int8 w_zero_point = {0}, float s = {0.01}, uint8 z = {128}, float r_scale = {0.03}, uint8 r_zero_point = {0}> {
    a = QuantizeLinear(x, s, z) )";
  // In one form, the MatMul takes the name of the Relu that its quantizer replaces. The other has an integer operator.
  for (const std::string middle :
       {R"(b = DequantizeLinear(a, s, z)  v = DequantizeLinear(w_quantized, w_scale, w_zero_point)  r = MatMul(b, v)
                                      c = QuantizeLinear(r, r_scale, r_zero_point)  d = DequantizeLinear(c, r_scale, r_zero_point))",
        R"(r_quantized = QLinearMatMul(a, s, z, w_quantized, w_scale, w_zero_point, r_scale, r_zero_point)
                                      d = DequantizeLinear(r_quantized, r_scale, r_zero_point))"}) {
    const Comparison comparison = compared(model, parse_model(opening + middle + " y = MatMul(d, w) }"));
    EXPECT_EQ(comparison.nodes.at(0).name, "first");
    ASSERT_THAT(comparison.weights, SizeIs(1));
    EXPECT_NEAR(comparison.weights[0].error.sqnr_db(), 10 * std::log10(30.0 / 64), 1e-6);
    EXPECT_EQ(comparison.tensors.at(1).name, "r");
  }
}

TEST(Compare, LooksIntoSubgraphs) {
  const Model model = parse_model(R"(g (float[1,8] x) => (float[1,8] y) <int64 n = {3}, bool c = {1}> {
    y = Loop(n, c, x) <body = b (int64 i, bool go, float[1,8] s) => (bool on, float[1,8] t) {
      on = Identity(go)  [good] m = MatMul(s, v)  h = Tanh(m)  [bad] t = MatMul(h, w) }> })",
                                  {{"v", {8, 8}}, {"w", {8, 8}}});
  Model planted = quantized(model).model;
  for_each_graph(planted.graph, [](Graph& graph) {
    for (Initializer& stored : graph.initializers)
      stored.tensor = stored.name == "w_scale" ? Tensor::scalar(0.002F) : stored.tensor;
  });
  EXPECT_EQ(compared(model, planted).nodes.at(0).name, "bad");
}

TEST(Compare, FollowsAReplacedReluIntoABranch) {
  const Model model = parse_model(R"(g (float[1,8] x) => (float[1,8] y) {
    [outer] m = MatMul(x, u)  r = Relu(m)  s = ReduceSum<keepdims = 0>(x)  zero = Constant<value = float {0}>()  c = Less(s, zero)
    y = If(c) <then_branch = a () => (float[1,8] p) { p = MatMul(r, v) }, else_branch = b () => (float[1,8] q) { q = MatMul(r, w) }> })",
                                  {{"u", {8, 8}}, {"v", {8, 8}}, {"w", {8, 8}}});
  const Comparison comparison = compared(model, quantized(model).model);
  EXPECT_THAT(comparison.nodes, SizeIs(3));
  for (const auto& node : comparison.nodes) EXPECT_GT(node.own_db, 30) << node.name;
}

TEST(Compare, DoesNotDependOnThreads) {
  const Model model = residual_net();
  const Model small = quantized(model).model;
  EXPECT_EQ(comparison_json(compared(model, small, 1)), comparison_json(compared(model, small, 3)));
}

TEST(Compare, FindsNothingInTheSameModel) {
  const Comparison comparison = compared(residual_net(), residual_net());
  EXPECT_THAT(comparison.nodes, IsEmpty());
  EXPECT_THAT(comparison.weights, IsEmpty());
  EXPECT_EQ(suggestion_flag(comparison), "");
}

TEST(Compare, NamesStayText) {
  Model model = perceptron();
  for (Node& node : model.graph.nodes) node.name = "<img src=x>'\x1b,$(" + node.name + ')';
  const Comparison comparison = compared(model, quantized(model).model);
  EXPECT_THAT(comparison_html(comparison, "<img>", "", {}),
              AllOf(HasSubstr("&#60;img src"), Not(HasSubstr("<img")), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(comparison_text(comparison, "", 9), Not(HasSubstr("\x1b")));
  EXPECT_THAT(suggestion_flag(comparison), StartsWith(R"(--exclude-nodes '<img src=x>'\''**$()"));
}

}  // namespace
}  // namespace onnxquant
