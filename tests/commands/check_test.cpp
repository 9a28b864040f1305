// The check at the end of the main job, and the gate that goes by it.

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"

namespace onnxquant {
namespace {

class CheckCommand : public testing::Test {
 protected:
  CheckCommand() { folder.save("m.onnx", perceptron()); }

  void save_samples(const std::string& name, const Shape& shape, std::uint64_t seed = 1) {
    folder.save_npz(name, {{"x", random_tensor(shape, seed)}});
  }

  Json report_of(const std::string& flags, int status = 0) {
    finished = folder.quantize("-m m.onnx --report r.json " + flags);
    EXPECT_EQ(finished.status, status) << finished.err;
    return read_json(folder / "r.json");
  }

  Folder folder;
  Folder::Finished finished;
};

TEST_F(CheckCommand, SaysWhichSamplesItUsed) {
  save_samples("many.npz", {40, 1, 16});
  save_samples("six.npz", {6, 1, 16});
  save_samples("three.npz", {3, 1, 16});
  const auto split_of = [&](const std::string& flags) {
    const Json report = report_of(flags);
    return fmt::format("{} {} {}", report["samples"].get<int>(), report["checked_samples"].get<int>(),
                       report["checked_on"].get<std::string>());
  };
  EXPECT_EQ(split_of("--data many.npz"), "32 8 held_out");
  EXPECT_THAT(finished.out, AllOf(HasSubstr("on 8 held-out samples"), Not(HasSubstr("prove little"))));
  EXPECT_EQ(split_of("--data many.npz --samples 36"), "36 4 held_out");
  EXPECT_EQ(split_of("--data many.npz --eval-data six.npz"), "40 6 eval_data");
  EXPECT_EQ(split_of("--data six.npz"), "4 2 held_out");
  EXPECT_THAT(finished.out, HasSubstr("So few samples prove little"));
  EXPECT_EQ(split_of("--data three.npz"), "3 3 calibration");
  EXPECT_THAT(finished.err, HasSubstr("too few samples to hold any out"));
  EXPECT_EQ(split_of(""), "0 8 synthetic");
  EXPECT_EQ(split_of("-p int8"), "10 8 synthetic");
  EXPECT_THAT(finished.out, AllOf(HasSubstr("Accuracy: unknown"), Not(HasSubstr(" dB"))));
}

TEST_F(CheckCommand, HoldsForUnseenInputsAfterGptq) {
  const Model model = parse_model("g (float[1,256] x) => (float[1,64] y) { y = MatMul(x, w) }", {{"w", {256, 64}}});
  folder.save("m.onnx", model);
  save_samples("d.npz", {24, 1, 256});
  save_samples("others.npz", {200, 1, 256}, 2);
  const double claimed = report_of("-p int4 --data d.npz --save-plan p.json")["outputs"][0]["sqnr_db"];
  EXPECT_NEAR(claimed, report_of("--plan p.json --eval-data others.npz")["outputs"][0]["sqnr_db"].get<double>(), 1);
}

TEST_F(CheckCommand, NamesTheWorstSample) {
  save_samples("d.npz", {16, 1, 16});
  for (const std::uint64_t seed : {1U, 2U, 3U})
    folder.write(fmt::format("unseen/{}.npy", seed),
                 npy_bytes(random_tensor({1, 16}, 50 + seed, -0.9, seed == 2 ? 9 : 0.9)));
  const Json output = report_of("-p int8 --data d.npz --eval-data unseen --no-rescue")["outputs"][0];
  EXPECT_THAT(output["worst_sample"].get<std::string>(), HasSubstr("2.npy"));
  EXPECT_LT(output["spread_db"]["lowest"], 10);
  EXPECT_GT(output["spread_db"]["median"], 20);
  EXPECT_THAT(finished.out, HasSubstr("Worst sample: "));
}

TEST_F(CheckCommand, GivesBothModelsTheSameRandomDraws) {
  folder.save("m.onnx", parse_model(R"(g (float[8,16] x) => (float[8,16] y) {
      a = MatMul(x, u)  [draw] noise = RandomNormalLike(a)  b = Add(a, noise)  y = MatMul(b, v) })",
                                    {{"u", {16, 16}}, {"v", {16, 16}}}));
  save_samples("d.npz", {24, 8, 16});
  EXPECT_TRUE(report_of("--data d.npz --min-sqnr 28")["rescue"].is_null());
  const Model result = load_model(folder / "m_qdq.onnx").model;
  EXPECT_EQ(find_node(result, "draw").op_type, "RandomNormalLike");
  EXPECT_THAT(find_node(result, "draw").attributes, IsEmpty());
}

TEST_F(CheckCommand, TheGateNeedsSomethingToMeasure) {
  save_samples("d.npz", {16, 1, 16});
  for (const char* graph :
       {"g (float[1,16] x) => (float[1,16] y) <float far = {100}> { h = MatMul(x, w)  s = Sub(h, far)  y = Log(s) }",
        R"(g (float[1,16] x) => (float[n] y) <float far = {100}, int64[1] all = {-1}> {
           h = MatMul(x, w)  flat = Reshape(h, all)  sure = Greater(flat, far)  y = Compress(flat, sure) })"}) {
    folder.save("m.onnx", parse_model(graph, {{"w", {16, 16}}}));
    EXPECT_EQ(report_of("--data d.npz --min-sqnr 1", 3)["model_written"], false);
    EXPECT_THAT(finished.err, HasSubstr("'y' was not measured"));
  }
}

TEST_F(CheckCommand, TheGateSeesLabelsBesideAnUntouchedOutput) {
  Model model = parse_model(R"(g (float[64,16] x) => (int64[64] label, float[64,16] state) {
      h = MatMul(x, w)  label = ArgMax<axis=1, keepdims=0>(h)  state = Abs(x) })",
                            {{"w", {16, 8}}});
  initializer(model, "w") = random_tensor({16, 8}, 3, 1, 1.01);
  folder.save("m.onnx", model);
  save_samples("d.npz", {16, 64, 16});
  report_of("--data d.npz --min-sqnr 20 --no-rescue", 3);
  EXPECT_THAT(finished.err, HasSubstr("output 'label' agrees with the float model's in only"));
  // Rescue can make a few labels agree, but that shows no error as rare as one in ten thousand.
  save_samples("d.npz", {4, 64, 16});
  report_of("--data d.npz --min-sqnr 40", 3);
  EXPECT_THAT(finished.err, HasSubstr("agree only after rescue"));
}

TEST_F(CheckCommand, SeparatesDimensionsThatOnlyShareAName) {
  folder.save("m.onnx", parse_model(R"(g (float[n,16] x) => (float[n,16] all, float[n,16] twice) {
      a = MatMul(x, u)  all = Tanh(a)  both = Concat<axis=0>(x, x)  b = MatMul(both, v)  twice = Tanh(b) })",
                                    {{"u", {16, 16}}, {"v", {16, 16}}}));
  save_samples("d.npz", {16, 3, 16});
  report_of("--data d.npz --min-sqnr 25");
  EXPECT_THAT(finished.err, HasSubstr("both have a dimension 'n', but its sizes differ"));
  const Graph graph = load_model(folder / "m_qdq.onnx").model.graph;
  EXPECT_EQ(graph.outputs[0].type.shape->front().name, "n");
  EXPECT_EQ(graph.outputs[1].type.shape->front().name, "n_twice_0");
}

TEST_F(CheckCommand, LabelsThatLeaveFloatAtChanceConfirmNothing) {
  folder.save_npz("d.npz", {{"x", random_tensor({200, 1, 16}, 1)}});
  std::string labels;
  for (int at = 0; at < 200; ++at) labels += fmt::format("{}\n", at % 4);
  folder.write("labels.txt", labels);
  finished = folder.quantize("tune -m m.onnx --data d.npz --labels labels.txt --max-drop 5");
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("--labels do not fit"));
}

}  // namespace
}  // namespace onnxquant
