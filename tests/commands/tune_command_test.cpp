#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// A stand-in for a device, on which a smaller model is a faster one.
class Tune : public testing::Test {
 protected:
  Tune() {
    Model model = parse_model(R"(g (float[1,64] x) => (float[1,64] y) {
      [first] a = MatMul(x, u) b = Tanh(a) [touchy] c = MatMul(b, v) d = Tanh(c) [last] y = MatMul(d, w) })",
                              {{"u", {64, 64}}, {"v", {64, 64}}, {"w", {64, 64}}});
    // The first input of `touchy` is always zero, and its huge weights leave no precision for the others.
    std::vector<float> first(initializer(model, "u").values<float>().begin(),
                             initializer(model, "u").values<float>().end());
    std::vector<float> second(initializer(model, "v").values<float>().begin(),
                              initializer(model, "v").values<float>().end());
    for (std::size_t at = 0; at < 64; ++at) {
      first[64 * at] = 0;
      second[at] = 40;
    }
    initializer(model, "u") = Tensor::of({64, 64}, first);
    initializer(model, "v") = Tensor::of({64, 64}, second);
    folder.save("m.onnx", model);
    folder.save_npz("d.npz", {{"x", random_tensor({40, 1, 64}, 1)}});
    folder.write("my device.sh",
                 "echo \"[I] GPU Compute Time: min = 1 ms, median = $(wc -c < \"${1#--onnx=}\") ms\"\n");
  }

  Folder::Finished tune(const std::string& flags, const std::string& command = "sh 'my device.sh' --onnx={}") {
    return folder.quantize("tune -m m.onnx --data d.npz --no-smooth --rounding nearest --latency-command \"" + command +
                           "\" " + flags);
  }

  // Returns the float model's answer for each sample.
  std::vector<std::int64_t> answers() const {
    const Model model = load_model(folder / "m.onnx").model;
    const std::vector<float> values = to_floats(random_tensor({40, 1, 64}, 1));
    std::vector<std::int64_t> classes;
    for (auto start = values.begin(); start != values.end(); start += 64) {
      const auto scores = to_floats(run(model, {{"x", Tensor::of({1, 64}, std::vector(start, start + 64))}}).at(0));
      classes.push_back(std::ranges::max_element(scores) - scores.begin());
    }
    return classes;
  }

  Folder folder;
};

TEST_F(Tune, LeavesTheHarmfulLayerAndItsPlanRepeatsTheBytes) {
  const auto finished = tune("--report r.json --save-plan p.json --state s.json --pattern-cache c.json");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, AllOf(HasSubstr("untuned"), HasSubstr("chosen"), HasSubstr("Confirmed on 10 samples")));
  const Json report = read_json(folder / "r.json");
  EXPECT_EQ(report["float_nodes"].size(), 1);
  EXPECT_EQ(report["float_nodes"][0]["name"], "touchy");
  EXPECT_GE(report["outputs"][0]["sqnr_db"].get<double>(), 20);
  EXPECT_EQ(full_check(load_model(folder / "m_qdq.onnx").model), "");
  EXPECT_THAT(folder.read("m_qdq_tuning.png"), StartsWith("\x89PNG"));

  ASSERT_EQ(folder.quantize("-m m.onnx --plan p.json -o again.onnx").status, 0);
  EXPECT_TRUE(folder.read("again.onnx") == folder.read("m_qdq.onnx"));
  EXPECT_THAT(tune("--state s.json --pattern-cache c.json --baseline again.onnx -o b.onnx").out,
              AllOf(HasSubstr("resumed"), HasSubstr("baseline")));
  EXPECT_THAT(tune("--state s.json --seed 1").err, HasSubstr("other samples"));
}

TEST_F(Tune, SaysWhenItHasTooFewSamplesToConfirm) {
  folder.save_npz("d.npz", {{"x", random_tensor({8, 1, 64}, 1)}});
  const auto finished = tune("--report r.json");
  EXPECT_THAT(finished.out, HasSubstr("Checked on only 2 samples"));
  EXPECT_THAT(finished.err, HasSubstr("The result is not confirmed"));
  EXPECT_EQ(read_json(folder / "r.json")["tuning"]["enough_samples"], false);
}

TEST_F(Tune, ChoosesTheWidthsOfWeights) {
  ASSERT_EQ(tune("-p int4 --block-size 32 --min-sqnr 22").status, 0);
  const Model model = load_model(folder / "m_qdq.onnx").model;
  std::set<unsigned> widths;
  for (const Initializer& stored : model.graph.initializers) {
    if (stored.tensor.size() == 64UL * 64) widths.insert(traits(stored.tensor.type()).bits);
  }
  EXPECT_THAT(widths, Contains(8));
  EXPECT_GT(sqnr_db(load_model(folder / "m.onnx").model, model, random_feed(model)), 20);
}

TEST_F(Tune, TakesFloat16) {
  ASSERT_EQ(tune("-p fp16 --min-sqnr 40 --report r.json").status, 0);
  EXPECT_EQ(read_json(folder / "r.json")["quantized_nodes"], 3);
  ASSERT_EQ(tune("-p fp16 --min-sqnr 90 --report r.json").status, 0);
  EXPECT_EQ(read_json(folder / "r.json")["quantized_nodes"], 0);
}

TEST_F(Tune, SaysWhereNothingHelps) {
  const auto finished = folder.quantize("tune -m m.onnx --data d.npz --min-sqnr 90 --time-limit 0");
  EXPECT_THAT(finished.out, AllOf(HasSubstr("Nothing helps"), HasSubstr("QDQ nodes inserted: 0")));
  EXPECT_THAT(finished.err, HasSubstr("No node was quantized"));
  EXPECT_EQ(finished.status, 0);
}

TEST_F(Tune, TakesLabelsFromTheDataAndNamesAWrongOne) {
  const auto with_label = [&](const std::vector<std::int64_t>& labels) {
    folder.save_npz("d.npz", {{"x", random_tensor({40, 1, 64}, 1)}, {"label", Tensor::of({40}, labels)}});
    return tune("--labels label --max-drop 50 --time-limit 0");
  };
  const auto finished = with_label(answers());
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, testing::Not(HasSubstr("is not used")));
  EXPECT_THAT(with_label(std::vector<std::int64_t>(40, 64)).err,
              AllOf(HasSubstr("d.npz, sample"), HasSubstr("its label is 64")));
}

TEST_F(Tune, KeepsTopOneWithinTheDrop) {
  folder.write("labels.txt", fmt::format("{}\n", fmt::join(answers(), "\n")));
  EXPECT_THAT(tune("--labels labels.txt --max-drop 50").out, HasSubstr("top-1 drops"));
  EXPECT_EQ(tune("--max-drop 1").status, 2);
  EXPECT_EQ(tune("--labels labels.txt --max-drop 1 --min-sqnr 20").status, 2);
}

TEST_F(Tune, LeavesNoCandidateAfterASignalAndClearsThatOfAKill) {
  folder.write("stop.sh", "kill -$1 $PPID; exec sleep 1000\n");
  const auto stopped_by = [&](const std::string& signal) {
    EXPECT_GT(folder
                  .quantize("tune -m m.onnx --data d.npz --latency-command 'sh stop.sh " + signal + " {}'",
                            "export TMPDIR=$PWD")
                  .status,
              128);
    return folder.files();
  };
  const auto before = folder.files();
  EXPECT_EQ(stopped_by("TERM"), before);
  EXPECT_THAT(stopped_by("KILL"), Contains(HasSubstr("candidate.onnx")));
  EXPECT_EQ(stopped_by("TERM"), before);
}

TEST_F(Tune, ExplainsWhatIsWrongWithTheLatencyCommand) {
  EXPECT_THAT(tune("", "sh device.sh").err, HasSubstr("needs a {}"));
  EXPECT_THAT(tune("", "no-such-program {}").err, HasSubstr("cannot start"));
  EXPECT_THAT(tune("", "false {}").err, HasSubstr("exited with 1"));
  EXPECT_THAT(tune("--latency-timeout 0.05", "sh -c 'sleep 100' {}").err, HasSubstr("took over"));
  // The command is not passed through a shell.
  EXPECT_THAT(tune("", "echo {} ; touch made").err, HasSubstr("printed neither"));
  EXPECT_THAT(folder.files(), ElementsAre("d.npz", "m.onnx", "my device.sh"));
}

}  // namespace
}  // namespace onnxquant
