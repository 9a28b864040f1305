#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// Before `touchy`, each row is scaled by a factor of up to 400 that is taken out again after it. So no method can
// mend its 8-bit input. The `gain` of the model's first channel likewise passes only through `first`.
Model touchy_model(float spread, float gain = 1) {
  Model model = parse_model(R"(g (float[8,64] x) => (float[8,64] y) {
      [first] a = MatMul(x, u)  even = Div(a, gains)  b = Tanh(even)  loud = Mul(b, rows)
      [touchy] c = MatMul(loud, v)  soft = Div(c, rows)  d = Tanh(soft)  [last] y = MatMul(d, w) })",
                            {{"u", {64, 64}}, {"v", {64, 64}}, {"w", {64, 64}}, {"rows", {8, 1}}, {"gains", {64}}});
  initializer(model, "rows") = Tensor::of<float>({8, 1}, {spread, 1, 1, 1, 1, 1, 1, 1});
  std::vector<float> gains(64, 1);
  gains[0] = gain;
  initializer(model, "gains") = Tensor::vector(gains);
  std::vector<float> first = to_floats(initializer(model, "u"));
  for (std::size_t row = 0; row < 64; ++row) first[64 * row] *= gain;
  initializer(model, "u") = Tensor::of({64, 64}, first);
  return model;
}

class RescueTest : public testing::Test {
 protected:
  RescueTest() { folder.save_npz("d.npz", {{"x", random_tensor({40, 8, 64}, 1)}}); }

  // Without a target, it starts from plain uint8, which leaves rescue the most to do.
  Json report_of(const Model& model, const std::string& flags = "") {
    folder.save("m.onnx", model);
    const bool names_format = flags.find("--target") != std::string::npos || flags.find("-type") != std::string::npos ||
                              flags.starts_with("-c");
    finished = folder.quantize("-m m.onnx --data d.npz --report r.json " + std::string(names_format ? "" : "-p int8 ") +
                               flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    result = load_model(folder / "m_qdq.onnx").model;
    unseen_db = sqnr_db(model, result, random_feed(model));
    return read_json(folder / "r.json");
  }

  Folder folder;
  Folder::Finished finished;
  Model result;
  double unseen_db = 0;
};

TEST_F(RescueTest, EndsAtTheTimeLimit) {
  EXPECT_THAT(report_of(touchy_model(400), "--time-limit 0 --min-sqnr -100")["rescue"]["steps"], IsEmpty());
  EXPECT_THAT(finished.out, AllOf(HasSubstr("Rescue was cut short by --time-limit"), HasSubstr("Time on 1 thread")));
  EXPECT_THAT(report_of(touchy_model(400), "--time-limit 1000")["rescue"]["steps"], Not(IsEmpty()));
  EXPECT_THAT(finished.out, Not(HasSubstr("cut short")));
}

TEST_F(RescueTest, AGoodResultIsLeftAsItIs) {
  EXPECT_TRUE(report_of(touchy_model(1))["rescue"].is_null());
  const std::string bytes = folder.read("m_qdq.onnx");
  report_of(touchy_model(1), "--no-rescue");
  EXPECT_TRUE(folder.read("m_qdq.onnx") == bytes);
}

TEST_F(RescueTest, WhatCostsNothingComesFirst) {
  const Json report = report_of(touchy_model(1, 100));
  EXPECT_LT(report["rescue"]["sqnr_db"]["before"], 15);
  EXPECT_EQ(report["rescue"]["steps"].back()["name"], "per_channel");
  EXPECT_EQ(report["integer_nodes"], 3);
  EXPECT_GT(unseen_db, 22);
}

TEST_F(RescueTest, OnlyTheHarmfulLayerComputesInFloat) {
  const Json report = report_of(touchy_model(400));
  EXPECT_LT(report["rescue"]["sqnr_db"]["before"], 10);
  EXPECT_EQ(report["rescue"]["sqnr_db"]["after"], report["outputs"][0]["sqnr_db"]);
  EXPECT_EQ(report["rescue"]["steps"].back()["nodes"], Json::array({"touchy"}));
  EXPECT_EQ(report["float_nodes"][0]["name"], "touchy");
  EXPECT_EQ(report["integer_nodes"], 2);
  EXPECT_LT(report["size_bytes"]["after"].get<double>(), 0.35 * report["size_bytes"]["before"].get<double>());
  EXPECT_GT(unseen_db, 22);
  EXPECT_THAT(finished.out, AllOf(HasSubstr("Rescue: "), HasSubstr("float activations"), HasSubstr("'touchy'")));

  report_of(touchy_model(400), "--no-rescue");
  EXPECT_LT(unseen_db, 10);
  EXPECT_THAT(finished.err, HasSubstr("Try --rescue"));
}

// Such a model's layers are ranked from stored activations.
TEST_F(RescueTest, TheHarmfulLayerOfALargeModelIsFound) {
  Model model =
      parse_model(R"(g (float[8,64] x) => (float[8,64] y) {
      [first] a = MatMul(x, u)  b = Tanh(a)  loud = Mul(b, rows)  [touchy] c = MatMul(loud, v)  soft = Div(c, rows)
      d = Tanh(soft)  [wide] e = MatMul(d, up)  f = Softsign(e)  [last] y = MatMul(f, down) })",
                  {{"u", {64, 64}}, {"v", {64, 64}}, {"up", {64, 33000}}, {"down", {33000, 64}}, {"rows", {8, 1}}});
  initializer(model, "rows") = Tensor::of<float>({8, 1}, {400, 1, 1, 1, 1, 1, 1, 1});
  const Json report = report_of(model, "--samples 8 --rounding nearest --no-equalize --no-smooth --no-bias-correction");
  EXPECT_EQ(report["rescue"]["steps"].back()["nodes"], Json::array({"touchy"}));
  EXPECT_GT(unseen_db, 20);
}

TEST_F(RescueTest, AWiderLayerKeepsTheFreeChanges) {
  Model model = touchy_model(400, 100);
  std::vector<float> loud = to_floats(initializer(model, "v"));
  for (std::size_t row = 0; row < 64; ++row) loud[64 * row] *= 100;
  initializer(model, "v") = Tensor::of({64, 64}, loud);
  const Json steps = report_of(model)["rescue"]["steps"];
  EXPECT_EQ(steps.back()["name"], "float_activations");
  EXPECT_GT(unseen_db, 20);
}

TEST_F(RescueTest, AWeightThatEightBitsRuinGetsSixteen) {
  const Json report = report_of(touchy_model(1, 100), "--no-per-channel");
  EXPECT_EQ(report["rescue"]["steps"].back()["name"], "16_bit_weights");
  EXPECT_EQ(report["rescue"]["steps"].back()["nodes"], Json::array({"first"}));
  EXPECT_EQ(result.opset(), 17);
  EXPECT_GT(unseen_db, 22);
}

TEST_F(RescueTest, GptqGetsASecondTryOnceTheActivationsNoLongerHideItsGain) {
  // GPTQ gains the most where the channels of the input move together.
  std::vector<float> values = to_floats(random_tensor({40, 8, 64}, 1));
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = values[at - (at % 32)];
  folder.save_npz("d.npz", {{"x", Tensor::of({40, 8, 64}, values)}});
  const std::string flags = "--no-per-channel --no-equalize --no-smooth";
  const Json steps = report_of(touchy_model(4000, 20), flags)["rescue"]["steps"];
  ASSERT_THAT(steps, SizeIs(2));
  EXPECT_EQ(steps[0]["nodes"], Json::array({"touchy"}));
  // Each step is credited with its own gain.
  EXPECT_EQ(steps[1]["name"], "gptq");
  EXPECT_EQ(steps[1]["sqnr_db"]["before"], steps[0]["sqnr_db"]["after"]);
  EXPECT_LT(steps[0]["sqnr_db"]["after"], 25);
  EXPECT_GT(steps[1]["sqnr_db"]["after"], 30);

  const Json without = report_of(touchy_model(4000, 20), flags + " --rounding nearest")["rescue"]["steps"];
  EXPECT_EQ(without.back()["name"], "16_bit_weights");
}

TEST_F(RescueTest, AnNpuGetsSixteenBits) {
  const Json report = report_of(touchy_model(400), "--target qnn");
  EXPECT_EQ(report["rescue"]["steps"].back()["name"], "16_bit_activations");
  EXPECT_EQ(dequantized_input(result, "touchy", 0).zero_point.type(), ElementType::uint16);
  EXPECT_EQ(dequantized_input(result, "last", 0).zero_point.type(), ElementType::uint8);
  EXPECT_THAT(finished.err, Not(HasSubstr("QNN")));
  EXPECT_GT(unseen_db, 20);
}

TEST_F(RescueTest, ATypedOrConfiguredOptionIsKeptAndNamed) {
  folder.write("c.json", R"({"quant": {"activation_type": "uint8"}})");
  const auto refusal_with = [&](const Model& model, const std::string& flags) {
    folder.save("m.onnx", model);
    finished = folder.quantize("-m m.onnx --data d.npz --report r.json " + flags);
    EXPECT_EQ(finished.status, 3) << flags;
    EXPECT_THAT(finished.err, HasSubstr("ruined"));
    EXPECT_FALSE(std::filesystem::exists(folder / "m_qdq.onnx"));
    return finished.err;
  };
  for (const char* flags : {"--activation-type uint8", "-c c.json"}) {
    EXPECT_THAT(refusal_with(touchy_model(400), flags), HasSubstr("since it keeps --activation-type uint8"));
    EXPECT_EQ(read_json(folder / "r.json")["rescue"]["kept_options"], Json::array({"--activation-type uint8"}));
  }
  EXPECT_THAT(refusal_with(touchy_model(400), "-p int8 --method minmax"), HasSubstr("since it keeps --method minmax"));
  // A gate of the user's own decides instead.
  report_of(touchy_model(400), "--activation-type uint8 --min-sqnr -20");
  EXPECT_EQ(dequantized_input(result, "touchy", 0).zero_point.type(), ElementType::uint8);
  report_of(touchy_model(1, 100), "--no-per-channel --weight-type uint8 --min-sqnr -20");
  EXPECT_THAT(finished.err, HasSubstr("--no-per-channel"));
  EXPECT_EQ(dequantized_input(result, "first", 1).scale.size(), 1);
}

TEST_F(RescueTest, OnAnNpuAMatrixWithSmallColumnsGetsSixteenBits) {
  Model model = parse_model("g (float[8,64] x) => (float[8,6] y) { [head] y = MatMul(x, w) }", {{"w", {64, 6}}});
  std::vector<float> values = to_floats(initializer(model, "w"));
  for (std::size_t at = 0; at < values.size(); ++at) values[at] *= at % 6 < 4 ? 60 : 0.2F;
  initializer(model, "w") = Tensor::of({64, 6}, values);
  const Json report = report_of(model, "--target qnn -p w8a16");
  EXPECT_EQ(report["outputs"][0]["measured_on"], "at indices 4 to 5 of the last axis");
  EXPECT_GT(report["outputs"][0]["sqnr_db"], 25);
  EXPECT_EQ(dequantized_input(result, "head", 1).values->type(), ElementType::uint16);
}

TEST_F(RescueTest, FourBitsAreNotWidened) {
  const Json report = report_of(touchy_model(1), "-p int4");
  EXPECT_LT(report["outputs"][0]["sqnr_db"], 20);
  EXPECT_THAT(finished.err, HasSubstr("since it keeps --precision int4"));
  for (const char* node : {"first", "touchy", "last"})
    EXPECT_EQ(traits(dequantized_input(result, node, 1).values->type()).bits, 4);
}

TEST_F(RescueTest, AdviceNamesNoFormatThatIsLessAccurate) {
  folder.save("m.onnx", touchy_model(1));
  finished = folder.quantize("-m m.onnx --data d.npz -p w8a32 --no-rescue --min-sqnr 90");
  EXPECT_EQ(finished.status, 3);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("--precision fp16"), HasSubstr("first write it without the gate"),
                                  Not(HasSubstr("w8a16")), Not(HasSubstr("--reduce-range"))));
}

TEST_F(RescueTest, ThreadsAndThePlanGiveTheSameBytes) {
  report_of(touchy_model(400, 100), "--threads 1 --save-plan p.json");
  const std::string bytes = folder.read("m_qdq.onnx");
  report_of(touchy_model(400, 100), "--threads 3");
  EXPECT_TRUE(folder.read("m_qdq.onnx") == bytes);
  EXPECT_TRUE(report_of(touchy_model(400, 100), "--plan p.json")["rescue"].is_null());
  EXPECT_TRUE(folder.read("m_qdq.onnx") == bytes);
  EXPECT_GT(unseen_db, 22);
}

// The input has two loud channels, which the weights of `first` make up for.
Model loud_channels(const std::string& graph, const Weights& weights) {
  Model model = parse_model(graph, weights);
  std::vector<float> gains(64, 1);
  gains[3] = gains[17] = 300;
  initializer(model, "gains") = Tensor::vector(gains);
  for (const char* name : {"u", "v"}) {
    std::vector<float> values = to_floats(initializer(model, name));
    for (std::size_t at = 0; at < values.size(); ++at) values[at] /= gains[at / 64];
    initializer(model, name) = Tensor::of({64, 64}, values);
  }
  return model;
}

TEST_F(RescueTest, MendsEachBranchThatTheSamplesTake) {
  const Model model = loud_channels(R"(g (float[8,64] x) => (float[8,64] y) <float zero = {0}> {
      loud = Mul(x, gains)  total = ReduceSum<keepdims=0>(x)  up = Greater(total, zero)
      y = If(up) <then_branch = yes () => (float[8,64] a) { [one] a = MatMul(loud, u) },
                  else_branch = no () => (float[8,64] b) { [other] b = MatMul(loud, v) }> })",
                                    {{"gains", {64}}, {"u", {64, 64}}, {"v", {64, 64}}});
  for (const char* flags : {"", "--target cpu", "--target qnn -p w8a16 --no-rescue", "-p w8a16"}) {
    const Json report = report_of(model, flags);
    EXPECT_TRUE(std::string(flags).ends_with("--no-rescue") || report["outputs"][0]["spread_db"]["lowest"] > 20)
        << flags;
  }
}

TEST_F(RescueTest, WidensTheNodeThatSmoothingAdded) {
  const Model model = loud_channels(R"(g (float[8,64] x) => (float[8,64] y) {
      loud = Mul(x, gains)  bent = Neg(loud)  y = MatMul(bent, u) })",
                                    {{"gains", {64}}, {"u", {64, 64}}, {"v", {64, 64}}});
  report_of(model, "--target qnn");
  EXPECT_GT(unseen_db, 22);
}

TEST_F(RescueTest, TriesTogetherWhatGainsNothingAlone) {
  Model model = loud_channels(R"(g (float[8,64] x) => (float[8,64] y) {
      loud = Mul(x, gains)  bent = Neg(loud)  h = MatMul(bent, u)  y = Div(h, spread) })",
                              {{"gains", {64}}, {"u", {64, 64}}, {"v", {64, 64}}, {"spread", {64}}});
  std::vector<float> spread(64, 1);
  std::vector<float> weights = to_floats(initializer(model, "u"));
  spread[0] = 1000;
  for (std::size_t row = 0; row < 64; ++row) weights[64 * row] *= spread[0];
  initializer(model, "spread") = Tensor::vector(spread);
  initializer(model, "u") = Tensor::of({64, 64}, weights);
  report_of(model, "--activation-type uint8");
  EXPECT_GT(unseen_db, 22);
}

}  // namespace
}  // namespace onnxquant
