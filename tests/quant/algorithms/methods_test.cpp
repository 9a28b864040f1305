#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/passes/prepare.h"
#include "model/tensor/convert.h"
#include "quant/algorithms/bias_correction.h"
#include "quant/algorithms/blas.h"
#include "quant/algorithms/layer_inputs.h"
#include "quant/calibrate.h"
#include "quant/placement/place.h"

namespace onnxquant {
namespace {

// Channel c of the constant's axis with `stride` is multiplied by base^c.
void spread(Model& model, const std::string& name, std::size_t stride, std::size_t channels, float base) {
  Tensor& tensor = initializer(model, name);
  std::vector<float> values = to_floats(tensor);
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] *= std::pow(base, static_cast<float>(at / stride % channels));  // NOLINT(bugprone-integer-division)
  tensor = Tensor::of(tensor.shape(), values);
}

Model uneven_convolutions() {
  Model model = parse_model(R"(g (float[1,4,8,8] x) => (float[1,4,6,6] y) {
    a = Conv(x, first) r = Relu(a) d = Conv<group = 8>(r, depthwise) s = Relu(d) y = Conv(s, last) })",
                            {{"first", {8, 4, 1, 1}}, {"depthwise", {8, 1, 3, 3}}, {"last", {4, 8, 1, 1}}});
  spread(model, "first", 4, 8, 2);
  spread(model, "last", 1, 8, 0.5F);
  return model;
}

// The inputs of this model's wide layer are strongly correlated, since they follow from only four numbers.
Model correlated(const std::string& layer, const Shape& shape) {
  return parse_model("g (float[1,4,6,6] x) => (float[?,?,?,?] y) { [widen] h = Conv(x, spreading) " + layer + " }",
                     {{"spreading", {64, 4, 1, 1}}, {"w", shape}});
}

double gain_db(const Model& model, const Options& plain, const Options& with_method) {
  const Feed feed = random_feed(model);
  return sqnr_db(model, quantized(model, with_method).model, feed) -
         sqnr_db(model, quantized(model, plain).model, feed);
}

TEST(Equalize, RescuesUnevenChannels) {
  EXPECT_GT(gain_db(uneven_convolutions(), {}, {.equalize = true}), 10);
  EXPECT_GT(gain_db(uneven_convolutions(), {.per_channel = true}, {.per_channel = true, .equalize = true}), 10);
}

TEST(Equalize, LeavesALayerThatNothingReadsToTheOtherMethods) {
  Model model = uneven_convolutions();
  model.graph.initializers.push_back({.name = "idle", .tensor = random_tensor({4, 4, 1, 1}, 7)});
  model.graph.nodes.push_back({.op_type = "Conv", .inputs = {"x", "idle"}, .outputs = {"unread"}, .name = "idle"});
  close_after(model, {.skip_optimization = true, .target = Target::cpu}, 25);
}

TEST(Smooth, GoesIntoTheNormWhereNothingElseReadsIt) {
  for (const std::string last : {"y = Identity(m)", "y = Add(m, n)"}) {
    Model model = parse_model(
        "g (float[1,6,16] x) => (float[1,6,16] y) { n = LayerNormalization(x, gamma) m = MatMul(n, w) " + last + " }",
        {{"gamma", {16}}, {"w", {16, 16}}});
    spread(model, "gamma", 1, 16, 0.75F);
    spread(model, "w", 16, 16, 1 / 0.75F);
    EXPECT_GT(gain_db(model, {.per_channel = true}, {.per_channel = true, .smooth = true}), 8);
    EXPECT_EQ(std::ranges::count(op_types(quantized(model, {.smooth = true}).model), "Mul"),
              last.starts_with("y = Add") ? 1 : 0);
  }
}

TEST(Smooth, CopiesATiedTableOnlyIfOutliersWouldRuinItsLayer) {
  for (const float outlier : {1.0F, 300.0F}) {
    Model model = parse_model(R"(g (int64[1,24] ids) => (float[1,24,100] y) { e = Gather(table, ids)  t = Tanh(e)
        h = Mul(t, sizes)  k = Transpose(table)  y = MatMul(h, k) })",
                              {{"table", {100, 32}}, {"sizes", {32}}});
    // The last channel is huge, and the table all but ignores it.
    std::vector<float> sizes(32, 1);
    sizes.back() = outlier * outlier;
    initializer(model, "sizes") = Tensor::vector(sizes);
    std::vector<float> table = to_floats(initializer(model, "table"));
    for (std::size_t at = 31; at < table.size(); at += 32) table[at] /= outlier;
    initializer(model, "table") = Tensor::of({100, 32}, table);
    const Model result = quantized(model, {.target = Target::cpu, .float_where_faster = false}).model;
    const auto is_table = [](const Initializer& stored) { return stored.tensor.size() == 3200; };
    EXPECT_EQ(std::ranges::count_if(result.graph.initializers, is_table), outlier > 1 ? 2 : 1);
  }
}

TEST(Gptq, GainsForEachOperatorAndWidth) {
  const std::vector<std::pair<std::string, Shape>> layers{
      {"y = Conv<pads = [1, 1, 1, 1], strides = [2, 1]>(h, w)", {8, 64, 3, 3}},
      {"y = Conv<group = 2>(h, w)", {8, 32, 1, 1}},
      {"t = Transpose<perm = [0, 2, 3, 1]>(h) y = MatMul(t, w)", {64, 8}},
      {"t = Transpose<perm = [0, 2, 3, 1]>(h) f = Flatten<axis = 3>(t) g = Gemm<transB = 1>(f, w) a = "
       "Constant<value_ints = [0, 1]>() y = Unsqueeze(g, a)",
       {8, 64}}};
  for (const auto& [layer, shape] : layers) {
    for (Options options :
         std::vector<Options>{{.precision = Precision::w8a16},
                              {.precision = Precision::w8a16, .per_channel = true, .reduce_range = true},
                              {.precision = Precision::int4,
                               .block_size = 16,
                               .equalize = false,
                               .smooth = false,
                               .bias_correction = false}}) {
      options.exclude_nodes = {"widen"};
      options.rounding = Rounding::nearest;
      Options rounded = options;
      rounded.rounding = Rounding::gptq;
      EXPECT_GT(gain_db(correlated(layer, shape), options, rounded), 6) << layer;
    }
  }
}

TEST(BiasCorrection, TakesOutTheMeanErrorOfAllLayers) {
  // The inputs lie far from zero, so rounded weights shift each output. The second layer has no bias to begin with.
  const Model model = parse_model(R"(g (float[64,32] x) => (float[64,8] y) <float lift = {9}> {
    l = Add(x, lift) a = Gemm(l, first, bias) y = Gemm(a, second) })",
                                  {{"first", {32, 16}}, {"bias", {16}}, {"second", {16, 8}}});
  const Options plain{.precision = Precision::w8a16, .reduce_range = true};
  Options corrected = plain;
  corrected.bias_correction = true;
  EXPECT_GT(gain_db(model, plain, corrected), 15);
  EXPECT_TRUE(reads_dequantized(quantized(model, corrected).model, "Gemm_1", 2));
}

// Returns the opposite rescaling, which spreads the channels further apart.
std::shared_ptr<const Rewrite> inverted(const Rewrite& helpful) {
  auto harmful = std::make_shared<Rewrite>(helpful);
  for (Rescaling& part : harmful->rescalings)
    std::ranges::transform(part.exponents, part.exponents.begin(), std::negate{});
  for (auto& [name, scaled] : harmful->tensors) {
    for (float& factor : scaled.factors) factor = 1 / factor;
  }
  return harmful;
}

TEST(Methods, OneThatHarmsIsDropped) {
  Log log;
  const Executor executor{.log = &log};
  const Model model = prepare(uneven_convolutions(), {}, run_constants, log);
  const GraphIndex index(model);
  const Samples samples = open_inputs(model, {}, 10, log).samples;
  const Recipe recipe{.target = &traits(Target::cpu),
                      .placement = PlacementRules{.format = {.activation = Format{}}},
                      .methods = {.equalize = true}};
  const Placement placement = place(index, *recipe.target, *recipe.placement);

  for (const bool harms : {false, true}) {
    MethodSetup setup = set_up_methods(index, recipe, placement, samples, {}, executor);
    executor.observe(model, setup.search->samples, "", setup.survey_observers());
    setup.finish_search();
    if (harms) setup.rewrites = {inverted(*setup.rewrites.at(0))};
    const Calibration calibration = calibrate(index, recipe, placement, {.methods = &setup}, samples, {}, executor);
    PlanInputs inputs{&index, &calibration, recipe};
    TrialJudge judge(model, setup.trial_samples, {}, executor);
    const MethodTrial trial = recover_accuracy(inputs, std::move(setup), std::move(judge), executor).at(0);
    EXPECT_GT((harms ? -1 : 1) * (trial.sqnr_db.after - trial.sqnr_db.before), 3);
    EXPECT_EQ(trial.kept, !harms);
    EXPECT_EQ(build_plan(inputs, 1).plan.rescalings.empty(), harms);
  }
}

TEST(Methods, OnePassGivesTheRangesOfTheRescaledModel) {
  Log log;
  const Executor executor{.log = &log};
  const Model model = prepare(uneven_convolutions(), {}, run_constants, log);
  const GraphIndex index(model);
  const Samples samples = open_inputs(model, {}, 60, log).samples;
  const Recipe recipe{.target = &traits(Target::cpu),
                      .placement = PlacementRules{.format = {.activation = Format{}}},
                      .methods = {.equalize = true}};
  const Placement placement = place(index, *recipe.target, *recipe.placement);
  MethodSetup setup = set_up_methods(index, recipe, placement, samples, {}, executor);
  const Statistics derived = calibrate(index, recipe, placement, {.methods = &setup}, samples, {}, executor).rescaled;
  ASSERT_THAT(derived.tensors, Not(IsEmpty()));

  Model rescaled = model;
  rescale_channels(rescaled, setup.rewrites.at(0)->rescalings);
  for (const auto& [name, seen] : derived.tensors) {
    const Extent real =
        collect_statistics(rescaled, std::array{unscaled({&name, 1})}, Detail::extent, samples, executor)[0]
            .tensors.at(name)
            .extent;
    EXPECT_NEAR(seen.extent.low, real.low, 1e-5 * real.high) << name;
    EXPECT_NEAR(seen.extent.high, real.high, 1e-5 * real.high) << name;
  }
}

TEST(Methods, GiveTheSameBytesOnAnyThreadsAndFromAPlan) {
  const Folder folder;
  folder.save("m.onnx", uneven_convolutions());
  folder.save_npz("d.npz", {{"x", random_tensor({20, 1, 4, 8, 8}, 3)}});
  const std::string job = "-m m.onnx --data d.npz ";
  ASSERT_EQ(
      folder
          .quantize(job +
                    "--target cpu --threads 1 -o a.onnx --save-plan p.json --save-calibration s.json --report r.json")
          .status,
      0);
  for (const std::string flags :
       {"--target cpu --threads 3", "--plan p.json", "--target cpu --load-calibration s.json"}) {
    EXPECT_EQ(folder.quantize(job + flags + " -o b.onnx").status, 0);
    EXPECT_TRUE(folder.read("a.onnx") == folder.read("b.onnx")) << flags;
  }
  EXPECT_THAT(folder.read("p.json"), AllOf(HasSubstr("rescalings"), HasSubstr("nudges")));
  EXPECT_EQ(read_json(folder / "r.json")["algorithms"][0]["name"], "equalize");

  // Its rescaled tensors can still be compared with the float model's.
  ASSERT_EQ(folder.quantize("compare " + job + "--quantized a.onnx --report c.json").status, 0);
  const Json compared = read_json(folder / "c.json");
  for (const Json& tensor : compared["tensors"]) EXPECT_GT(tensor["sqnr_db"].get<double>(), 20) << tensor;

  Json plan = read_json(folder / "p.json");
  plan["quantizers"].back()["scale"][0] = 1;
  folder.write("p.json", plan.dump());
  EXPECT_THAT(folder.quantize(job + "--plan p.json").err, HasSubstr("rounded to the nearest"));
}

TEST(Methods, Int4UsesThemOnlyWithData) {
  const Folder folder;
  folder.save("m.onnx", perceptron());
  folder.save_npz("d.npz", {{"x", random_tensor({20, 1, 16}, 3)}});
  EXPECT_THAT(folder.quantize("-m m.onnx -p int4").out, AllOf(HasSubstr("Samples: 0"), Not(HasSubstr("gptq"))));
  EXPECT_THAT(folder.quantize("-m m.onnx -p int4 --data d.npz").out,
              AllOf(HasSubstr("Samples: 15"), HasSubstr("gptq")));
}

TEST(Methods, AreRefusedWhereTheyCannotApply) {
  EXPECT_THAT(error_of([] { quantized(perceptron(), {.precision = Precision::int16, .rounding = Rounding::gptq}); }),
              rejects_with("up to 8 bits"));
  EXPECT_THAT(error_of([] { quantized(perceptron(), {.precision = Precision::fp16, .smooth = true}); }),
              rejects_with("fp16"));
  EXPECT_THAT(quantized(perceptron()).trials, IsEmpty());
}

TEST(Placement, LeavesAFilterBankBeforeALogarithmInFloat) {
  const Model model = parse_model(R"(g (float[1,1,64] x) => (float[1,2,57] y) <float tiny = {1e-6}> {
    [bank] s = Conv(x, waves) p = Mul(s, s) q = Add(p, tiny) l = Log(q) [layer] y = Conv(l, w) })",
                                  {{"waves", {4, 1, 8}}, {"w", {2, 4, 1}}});
  for (const Precision precision : {Precision::int8, Precision::int16, Precision::dynamic, Precision::fp16}) {
    const Result result = quantized(model, {.precision = precision}).result;
    EXPECT_THAT(result.float_nodes, Contains(testing::Field(&FloatNode::name, "bank"))) << name_of(precision);
    EXPECT_EQ(result.quantized_nodes, 1) << name_of(precision);
  }
}

TEST(BiasCorrection, MeansFromBeforeARescalingServeAfterIt) {
  const Model model =
      parse_model("g (float[4, 8] x) => (float[4, 8] y) { h = Gemm(x, v, b)  r = Relu(h)  y = MatMul(r, w) }",
                  {{"v", {8, 2}}, {"b", {2}}, {"w", {2, 8}}});
  const ChannelAxis axis{2, 0, {.low = 0}};
  const auto means_of = [&](Model form) {
    form.graph.outputs = {{.name = "h"}};
    const Tensor values = run(form, random_feed(model))[0];
    return Survey{{"h", {{0, ChannelStatistics::of(values.values<float>(), values.shape(), axis)}}}};
  };
  const Exponents exponents{8, -16};
  const Rewrite rewrite{.rescalings = {{model.graph.nodes.front().name, Rescaling::Side::output, exponents}},
                        .tensors = {{"h", {"h", factors_of(exponents)}}}};
  Model rescaled = model;
  rescale_channels(rescaled, rewrite.rescalings);
  EXPECT_THAT(rescaled_means(means_of(model), {std::make_shared<Rewrite>(rewrite)})["h"][0].sums,
              testing::Pointwise(testing::DoubleNear(1e-5), means_of(rescaled)["h"][0].sums));
}

TEST(LayerInputs, TimesTheWeightAreTheConvolution) {
  for (const std::string attributes :
       {"pads = [2, 0, 1, 1], strides = [2, 1], dilations = [1, 2]", "auto_pad = \"SAME_LOWER\", strides = [2, 2]"}) {
    const Model model = parse_model("g (float[2,3,6,7] x) => (float[2,1,?,?] y) { y = Conv<" + attributes + ">(x, w) }",
                                    {{"w", {1, 3, 3, 2}}});
    const Feed feed = random_feed(model);
    const GraphIndex index(model);
    const Filters filters = *filters_of(index, model.graph.nodes.front());
    LayerInputs inputs(model.graph.nodes.front(), filters, 1000,
                       attributes.starts_with("pads") ? std::make_shared<SpillFile>() : nullptr);
    inputs.add(0, feed.at("x").values<float>(), feed.at("x").shape());
    inputs.load();
    std::vector<float> sums(inputs.count());
    std::vector<float> products(inputs.count());
    for (std::size_t element = 0; element < filters.weight->size(); ++element) {
      inputs.read(element, filters.weight->values<float>()[element], products);
      std::ranges::transform(sums, products, sums.begin(), std::plus{});
    }
    EXPECT_THAT(sums, testing::Pointwise(testing::FloatNear(0.01F), to_floats(run(model, feed)[0])));
  }
}

TEST(Blas, FactorizesTheGramMatrixOfABlock) {
  // The rows are (1, 2) and (3, 4), in a matrix with a third column. So the Gram matrix is ((5, 11), (11, 25)).
  std::vector<float> rows{1, 2, 99, 3, 4, 99};
  std::vector<float> gram(4);
  add_gram_matrix({gram.data(), 2, 2, 2}, {rows.data(), 2, 2, 3});
  EXPECT_THAT(gram, ElementsAre(5, 11, 0, 25));
  ASSERT_TRUE(cholesky({gram.data(), 2, 2, 2}));
  const float root = std::sqrt(5.0F);
  EXPECT_THAT(gram, testing::Pointwise(testing::FloatNear(1e-5F), {root, 11 / root, 0.0F, 2 / root}));

  std::vector<float> sums{1, 1, 1, 1};
  add_matmul({sums.data(), 2, 2, 2}, {rows.data(), 2, 2, 3}, {rows.data(), 2, 2, 3});
  EXPECT_THAT(sums, ElementsAre(8, 11, 16, 23));
  std::vector<float> indefinite{1, 2, 2, 1};
  EXPECT_FALSE(cholesky({indefinite.data(), 2, 2, 2}));
}

}  // namespace
}  // namespace onnxquant
