// What a run at its defaults makes of images, text, voices, and inputs that have defaults.

#include <onnx/onnx_pb.h>

#include "base/json/json_file.h"
#include "base/os/system.h"
#include "evaluation/check_loading.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/graph/proto.h"
#include "model/tensor/convert.h"
#include "runtime/ort/replayed_sizes.h"

namespace onnxquant {
namespace {

class Defaults : public testing::Test {
 protected:
  int status_of(const std::string& flags) {
    finished = folder.quantize(flags);
    return finished.status;
  }

  Json report_of(const std::string& flags) {
    EXPECT_EQ(status_of("-m m.onnx --report r.json " + flags), 0) << finished.err;
    return read_json(folder / "r.json");
  }

  void save_photos() {
    for (const auto& entry : std::filesystem::directory_iterator(project_file("tests/fixtures/images"))) {
      if (entry.path().extension() == ".png" || entry.path().extension() == ".jpg")
        folder.write("photos/" + entry.path().filename().string(), std::string(read_file(entry.path()).text()));
    }
  }

  Folder folder;
  Folder::Finished finished;
};

TEST_F(Defaults, ThePreprocessingOfImagesIsNeverGuessedForRanges) {
  folder.save("m.onnx", residual_net());
  save_photos();
  const Json report = report_of("--data photos --bgr");
  EXPECT_EQ(report["options"]["precision"], "w8a32");
  EXPECT_EQ(report["checked_on"], "guessed");
  EXPECT_EQ(report["inputs_seen"][0]["source"], "guessed");
  for (const char* call : {"-p int8", "-p fp16", "--target qnn", "calibrate", "tune"}) {
    EXPECT_EQ(status_of(std::string(call) + " -m m.onnx --data photos"), 2) << call;
    EXPECT_THAT(finished.err, AllOf(HasSubstr("--scale"), HasSubstr("--model-id")));
  }
  EXPECT_EQ(status_of("-m m.onnx --data photos --min-sqnr 1"), 3);
  EXPECT_EQ(status_of("sample -m m.onnx --data photos -o out"), 0);
  EXPECT_THAT(finished.err, HasSubstr("this is assumed: RGB with scale 0.003922"));
  EXPECT_EQ(status_of("-m m.onnx --data photos --mean 104,117,123"), 2);
  EXPECT_THAT(finished.err, HasSubstr("--scale 1"));
  EXPECT_EQ(report_of("--data photos --scale 1")["options"]["precision"], "int8");
}

TEST_F(Defaults, PixelsThatAreStoredAsBytesGiveNoRanges) {
  folder.save("m.onnx", residual_net());
  const Shape shape{8, 1, 3, 12, 12};
  folder.save_npz("d.npz",
                  {{"x", from_doubles(ElementType::uint8, shape, to_doubles(random_tensor(shape, 1, 0, 255)))}});
  EXPECT_EQ(report_of("--data d.npz")["options"]["precision"], "w8a32");
}

TEST_F(Defaults, AConfigBesideTheModelOrItsMetadataStatesThePreprocessing) {
  Model model = residual_net();
  set_metadata(model, "author", "Ultralytics");
  set_metadata(model, "task", "detect");
  folder.save("m.onnx", model);
  save_photos();
  EXPECT_EQ(report_of("--data photos")["inputs_seen"][0]["source"], "the model's metadata");
  folder.write("preprocessor_config.json", R"({"image_processor_type": "ViTImageProcessor", "size": 12})");
  const Json report = report_of("--data photos");
  EXPECT_EQ(report["options"]["precision"], "int8");
  EXPECT_EQ(report["inputs_seen"][0]["source"], "preprocessor_config.json");
  EXPECT_THAT(finished.out,
              HasSubstr("Inputs seen: x (1, 3, 12, 12) as RGB with scale 0.003922, mean 0.5 and std 0.5"));
}

TEST_F(Defaults, TextIsJoinedUpToTheLengthThatTheConfigStates) {
  // The later positions have larger vectors than any that a sentence reaches.
  Model model = parse_model(R"(g (int64[1,length] input_ids) => (float[1,length,16] y) <int64[1] zero = {0}> {
      words = Gather(table, input_ids)  size = Shape<start=1>(input_ids)  places = Slice(positions, zero, size)
      h = Add(words, places)  y = MatMul(h, w) })",
                            {{"table", {100, 16}}, {"positions", {64, 16}}, {"w", {16, 16}}});
  std::vector<float> positions = to_floats(initializer(model, "positions"));
  for (std::size_t at = 256; at < positions.size(); ++at) positions[at] *= 8;
  initializer(model, "positions") = Tensor::of({64, 16}, positions);
  folder.save("m.onnx", model);
  const auto ids = [](const Shape& shape) {
    return from_doubles(ElementType::int64, shape, to_doubles(random_tensor(shape, 1, 0, 99)));
  };
  folder.save_npz("d.npz", {{"input_ids", ids({40, 1, 8})}});
  const auto db_on_long_text = [&] {
    return sqnr_db(model, load_model(folder / "m_qdq.onnx").model, {{"input_ids", ids({1, 64})}});
  };

  EXPECT_EQ(report_of("-p int8 --data d.npz")["inputs_seen"][0]["greatest"], Json::array({1, 8}));
  EXPECT_LT(db_on_long_text(), 15);
  folder.write("config.json", R"({"max_position_embeddings": 64})");
  const Json report = report_of("-p int8 --data d.npz");
  EXPECT_EQ(report["inputs_seen"][0]["greatest"], Json::array({1, 64}));
  EXPECT_EQ(report["samples"], 32);
  EXPECT_GT(db_on_long_text(), 25);

  // The check tries the long end too, and so shows what a plan from short text is worth.
  folder.write("config.json", "{}");
  report_of("-p int8 --data d.npz --save-plan short.json");
  folder.write("config.json", R"({"max_position_embeddings": 64})");
  EXPECT_EQ(status_of("-m m.onnx --plan short.json --data d.npz --min-sqnr 20"), 3);
  EXPECT_THAT(finished.err, HasSubstr("on a text of 64 tokens"));

  folder.write("config.json", R"({"max_position_embeddings": 512})");
  EXPECT_EQ(report_of("-p int8 --data d.npz")["inputs_seen"][0]["greatest"], Json::array({1, 8}));
}

TEST_F(Defaults, ADurationThatRoundsTheOtherWayIsNoError) {
  // Each of the many durations moves all that follows it.
  folder.save(
      "m.onnx",
      parse_model(
          R"(g (float[200,16] x) => (float[frames,16] y) <float four = {4}, int64 zero = {0}, int64 one = {1}, int64[1] second = {1}> {
      l = MatMul(x, v)  a = Abs(l)  d = Mul(a, four)  c = Ceil(d)  ends = CumSum(c, zero)  last = ReduceMax<keepdims=0>(ends)
      n = Cast<to=7>(last)  t = Range(zero, n, one)  f = Cast<to=1>(t)  column = Unsqueeze(f, second)
      past = GreaterOrEqual(column, ends)  counted = Cast<to=7>(past)  rows = ReduceSum<keepdims=0>(counted, second)
      h = MatMul(x, w)  y = Gather(h, rows) })",
          {{"v", {16}}, {"w", {16, 16}}}));
  folder.save_npz("d.npz", {{"x", random_tensor({40, 200, 16}, 1)}});
  EXPECT_GT(report_of("-p int8 --data d.npz --no-rescue")["outputs"][0]["sqnr_db"], 30);
  EXPECT_THAT(names_of(load_model(folder / "m_qdq.onnx").model.graph.inputs), ElementsAre("x"));
}

TEST(ReplayedSizes, StandInForOneStrayDurationButNotForAnotherPace) {
  const Model model = with_replayed_sizes(parse_model("g (float[100] x) => (float[100] y) { y = Ceil(x) }"), {"y"});
  const auto first_of = [&](const std::vector<float>& own) {
    const Feed feed{{"x", Tensor::vector(own)},
                    {model.graph.inputs.back().name, Tensor::vector(std::vector<float>(100, 5))}};
    return to_floats(run(model, feed).front()).front();
  };
  std::vector<float> one_stray(100, 5);
  one_stray.front() = 10;
  EXPECT_EQ(first_of(one_stray), 5);
  one_stray.front() = 200;
  EXPECT_EQ(first_of(one_stray), 200);
  EXPECT_EQ(first_of(std::vector<float>(100, 7)), 7);
}

TEST_F(Defaults, SamplesThatRepeatThoseOfCalibrationPassNoGate) {
  folder.save("m.onnx", perceptron());
  std::vector<float> values;
  for (int copy = 0; copy < 20; ++copy)
    std::ranges::copy(to_floats(random_tensor({2, 16}, 1)), std::back_inserter(values));
  folder.save_npz("d.npz", {{"x", Tensor::of({40, 1, 16}, values)}});
  EXPECT_EQ(status_of("-m m.onnx --data d.npz --min-sqnr 10"), 3);
  EXPECT_THAT(finished.err, HasSubstr("differs from those of calibration"));
}

Model with_adapter(std::int64_t ir_version, const std::string& more_inputs = "") {
  Model model = parse_raw_model(fmt::format(R"(<ir_version: {}, opset_import: ["": 9]>
      g (float[1,64] x, float[64,rank] down, float[rank,64] up{}) => (float[1,64] y) {{
      base = MatMul(x, w)  low = MatMul(x, down)  change = MatMul(low, up)  h = Add(base, change)  y = MatMul(h, w) }})",
                                            ir_version, more_inputs));
  model.graph.initializers = {{.name = "w", .tensor = random_tensor({64, 64}, 1)},
                              {.name = "down", .tensor = random_tensor({64, 1}, 2)},
                              {.name = "up", .tensor = Tensor::of({1, 64}, std::vector<float>(64))}};
  return model;
}

TEST_F(Defaults, AnInputWithADefaultStaysAnInput) {
  const Model model = with_adapter(8);
  folder.save("m.onnx", model);
  folder.save_npz("d.npz", {{"x", random_tensor({40, 1, 64}, 1)}});
  const Feed plain{{"x", random_tensor({1, 64}, 5, -0.5, 0.5)}};
  Feed adapted = plain;
  adapted["down"] = random_tensor({64, 4}, 6, -0.3, 0.3);
  adapted["up"] = random_tensor({4, 64}, 7);
  for (const char* flags :
       {"", "--data d.npz", "-p int8 --data d.npz", "-p fp16 --data d.npz", "-p dynamic --no-verify"}) {
    report_of(std::string("-o q.onnx ") + flags);
    const Model result = load_model(folder / "q.onnx").model;
    EXPECT_THAT(names_of(result.graph.inputs), ElementsAre("x", "down", "up")) << flags;
    EXPECT_EQ(full_check(result), "");
    EXPECT_GT(sqnr_db(model, result, plain), 28) << flags;
    EXPECT_GT(sqnr_db(model, result, adapted), 28) << flags;
  }
  // An exporter that lists the true weights too means none of them.
  for (const Model& old : {with_adapter(8, ", float[64,64] w"), with_adapter(3, ", float[64,64] w")}) {
    folder.save("m.onnx", old);
    report_of("-o q.onnx");
    EXPECT_THAT(names_of(load_model(folder / "q.onnx").model.graph.inputs), ElementsAre("x"));
  }
}

TEST(ExportedForm, TheSubgraphOfASearchOperatorKeepsItsNames) {
  const Model model = parse_model(R"(g (float[1,8] input_ids) => (float[1,8] logits) {
      logits = com.microsoft.GreedySearch<decoder = step (float[1,8] input_ids) => (float[1,8] logits) { logits = MatMul(input_ids, w) }>(input_ids) })",
                                  {{"w", {8, 8}}});
  EXPECT_NE(model.graph.nodes.front().attributes[0].body[0].inputs[0].name, "input_ids");
  const onnx::GraphProto step = to_proto(model).graph().node(0).attribute(0).g();
  EXPECT_EQ(step.input(0).name(), "input_ids");
  EXPECT_EQ(step.node(0).input(0), "input_ids");
  EXPECT_EQ(step.output(0).name(), "logits");
}

TEST(Loading, AResultMustLoadIfItsSourceDoes) {
  const Model vendors =
      parse_model("g (float[1,64] x) => (float[1,64] y) { h = MatMul(x, w)  y = local.Rare(h) }", {{"w", {64, 64}}});
  EXPECT_THAT(error_of([&] { require_loadable(vendors, without_weights(perceptron())); }),
              HasSubstr("Your model loads"));
  EXPECT_NO_THROW(require_loadable(vendors, without_weights(vendors)));
}

}  // namespace
}  // namespace onnxquant
