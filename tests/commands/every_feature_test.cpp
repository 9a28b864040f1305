// Each feature of the main job and of the commands around it, on each kind of model.

#include "base/json/json_file.h"
#include "helpers/decoders.h"
#include "helpers/matchers.h"
#include "helpers/model_sets.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

enum class Kind { graph, language_model, two_graphs, encoder_decoder };

Model three_layers(const std::string& last_step) {
  return parse_model(fmt::format(R"(g (float[1,256] x) => (float[1,64] y) {{
      [first] a = MatMul(x, u) b = Tanh(a) [second] c = MatMul(b, v) d = Tanh(c) [third] e = MatMul(d, w) y = {}(e) }})",
                                 last_step),
                     {{"u", {256, 128}}, {"v", {128, 256}}, {"w", {256, 64}}});
}

class EveryFeature : public testing::TestWithParam<Kind> {
 protected:
  EveryFeature() {
    if (is(Kind::graph) || is(Kind::two_graphs)) {
      folder.save("in/model.onnx", three_layers("Neg"));
      if (is(Kind::two_graphs)) folder.save("in/second.onnx", three_layers("Relu"));
      folder.write("in/config.json", "{}");
      folder.save_npz("x.npz", {{"x", random_tensor({48, 1, 256}, 1)}});
      source = "-m in --data x.npz";
    } else if (is(Kind::language_model)) {
      folder.save("in/model.onnx", tiny_decoder());
      write_word_tokenizer(folder, "in");
      folder.write("in/config.json", "{}");
      folder.write("text.txt", word_lines(250));
      source = "-m in --data text.txt --sequence-length 64";
    } else {
      write_translator(folder, "in");
      folder.write("text.txt", word_lines(40));
      source = "-m in --data text.txt";
    }
  }

  static bool is(Kind kind) { return GetParam() == kind; }
  static std::size_t graphs() { return is(Kind::encoder_decoder) ? 4 : 1 + (is(Kind::two_graphs) ? 1 : 0); }

  Folder::Finished call(const std::string& command, const std::string& flags, int status = 0) {
    const Folder::Finished finished = folder.quantize(fmt::format("{} {} {}", command, source, flags));
    EXPECT_EQ(finished.status, status) << flags << '\n' << finished.err;
    return finished;
  }
  Json report_of(const std::string& command, const std::string& flags) {
    call(command, "-o out --report r.json " + flags);
    return read_json(folder / "r.json");
  }

  // Returns a hash of each model file in a folder.
  [[nodiscard]] std::map<std::string, std::string> models_in(const std::string& name) const {
    std::map<std::string, std::string> found;
    for (const std::string& file : folder.files()) {
      if (file.starts_with(name + '/') && file.ends_with(".onnx"))
        found[file.substr(name.size())] = stable_hash(folder.read(file));
    }
    EXPECT_THAT(found, SizeIs(graphs()));
    return found;
  }

  static Json parts_of(const Json& report) { return graphs() > 1 ? report.at("graphs") : Json::array({report}); }

  // Returns the figure that the summary shows for a graph, as an SQNR.
  static double figure_of(const Json& part) {
    if (is(Kind::language_model)) return -10 * std::log10(part.at("language_model").at("kl").get<double>() / 2);
    return is(Kind::encoder_decoder) ? part.at("final_output_db") : part.at("outputs").at(0).at("sqnr_db");
  }
  static double worst_figure(const Json& report) {
    double worst = std::numeric_limits<double>::max();
    for (const Json& part : parts_of(report)) worst = std::min(worst, figure_of(part));
    return worst;
  }
  static std::string gate_at(double sqnr_db) {
    return is(Kind::language_model) ? fmt::format("--max-kl {}", 2 * std::pow(10, -sqnr_db / 10))
                                    : fmt::format("--min-sqnr {}", sqnr_db);
  }

  Folder folder;
  std::string source;
};

TEST_P(EveryFeature, AFlagThatNamesAnOutputChangesNoByteAndAPlanRepeatsThem) {
  call("", "-o plain");
  call("", "-o saved --report r.json --save-plan plan.json --save-calibration statistics.json");
  EXPECT_EQ(models_in("saved"), models_in("plain"));
  call("", "-o again --plan plan.json");
  EXPECT_EQ(models_in("again"), models_in("plain"));
}

TEST_P(EveryFeature, StoredStatisticsGiveTheSameModels) {
  const std::string format = "-p int8 --no-rescue ";
  const double direct = worst_figure(report_of("", format + "--save-calibration saved.json"));
  EXPECT_NEAR(worst_figure(report_of("", format + "--load-calibration saved.json")), direct, 0.5);
  call("calibrate", "-o whole.json");
  EXPECT_EQ(stable_hash(folder.read("whole.json")), stable_hash(folder.read("saved.json")));
  call("calibrate", "-o one.json --shard 1/2");
  call("calibrate", "-o two.json --shard 2/2");
  call("", format + "-o again --load-calibration one.json two.json");
  EXPECT_EQ(models_in("again"), models_in("out"));
}

TEST_P(EveryFeature, MoreBytesGiveMoreAccuracyAndAreNeverExceeded) {
  const std::string error = call("", "-o out --max-size 0.001", 2).err;
  const std::string_view words = "takes at least ";
  ASSERT_THAT(error, HasSubstr(words));
  const double least = std::stod(error.substr(error.find(words) + words.size()));
  const Json smallest = report_of("", fmt::format("--no-rescue --max-size {}", least));
  const Json largest = report_of("", "--max-size 100");
  const auto mebibytes = [](const Json& report) {
    return std::ldexp(report.at("size_bytes").at("after").get<double>(), -20);
  };
  EXPECT_LE(mebibytes(smallest), least);

  const double budget = least + (0.8 * (mebibytes(largest) - mebibytes(smallest)));
  const Json mixed = report_of("", fmt::format("--no-rescue --max-size {}", budget));
  EXPECT_THAT(mebibytes(mixed), AllOf(Le(budget), Gt(mebibytes(smallest))));
  const auto noise = [](const Json& report) {
    double sum = 0;
    for (const Json& part : parts_of(report)) sum += std::pow(10, -figure_of(part) / 10);
    return sum;
  };
  EXPECT_LT(noise(mixed), 0.9 * noise(smallest));
  EXPECT_GT(worst_figure(largest), worst_figure(smallest) + 10);
}

TEST_P(EveryFeature, AGateJudgesTheFigureThatIsShown) {
  const std::string format = "-p int4 --no-rescue ";
  const double figure = worst_figure(report_of("", format));
  call("", format + "-o passed " + gate_at(figure - 0.05));
  call("", format + "-o missed " + gate_at(figure + 0.05), 3);
  EXPECT_FALSE(std::filesystem::exists(folder / "missed"));
}

TEST_P(EveryFeature, TheTunerReachesWhatTheUntunedFormMisses) {
  const double goal = worst_figure(report_of("", "-p int4 --no-rescue")) + 4;
  const Json report = report_of("tune", "-p int4 " + gate_at(goal));
  EXPECT_GE(worst_figure(report), goal);
  EXPECT_THAT(parts_of(report).at(0).at("tuning").at("candidates"), SizeIs(Ge(2)));
  EXPECT_EQ(parts_of(report).at(0).at("tuning").at("confirmed").at("kl").is_number(), is(Kind::language_model));
}

TEST_P(EveryFeature, CompareRanksEachGraphsNodesByItsOwnMetric) {
  const Json made = parts_of(report_of("", "-p int4 --no-rescue"));
  const std::string text = call("compare", "--quantized out --report compared.json").out;
  const Json compared = parts_of(read_json(folder / "compared.json"));
  ASSERT_THAT(compared, SizeIs(graphs()));
  for (std::size_t at = 0; at < graphs(); ++at) {
    EXPECT_THAT(compared[at].at("nodes"), SizeIs(Ge(2)));
    const Json& tokens = compared[at].at("final_output_db");
    ASSERT_EQ(tokens.is_number(), is(Kind::language_model) || is(Kind::encoder_decoder));
    EXPECT_NEAR(tokens.is_number() ? tokens : compared[at].at("outputs").at(0).at("sqnr_db"), figure_of(made[at]), 3);
  }
  EXPECT_EQ(text.find("KL divergence") != std::string::npos, is(Kind::language_model));
}

TEST_P(EveryFeature, SampleWritesWhatCalibrationSees) {
  call("sample", "-o seen --samples 12");
  call("calibrate", "-o direct.json --samples 12");
  const Json direct = read_json(folder / "direct.json");
  for (const auto& [name, hash] : models_in("in")) {
    const std::string samples = graphs() > 1 ? "seen" + name.substr(0, name.rfind('.')) : "seen";
    const Folder::Finished finished = folder.quantize(
        fmt::format("calibrate -m in{0} --data {1} --eval-data {1} --samples 1000 -o again.json", name, samples));
    ASSERT_EQ(finished.status, 0) << finished.err;
    const Json& expected = graphs() > 1 ? direct.at("graphs").at(name.substr(1)) : direct;
    EXPECT_TRUE(read_json(folder / "again.json") == expected) << name;
  }
}

TEST_P(EveryFeature, TheRuntimeFlagsApply) {
  const std::string summary = call("", "-o out --timing-threads 2").out;
  EXPECT_THAT(summary, AllOf(HasSubstr("on 2 threads"), Not(HasSubstr("on 1 thread"))));
  // No GPU is visible, so a run that succeeds has ignored the flag.
  const Folder::Finished on_gpu =
      folder.quantize(source + " -o out --no-verify --provider cuda", "export CUDA_VISIBLE_DEVICES=");
  EXPECT_NE(on_gpu.status, 0);
  EXPECT_THAT(on_gpu.err, HasSubstr("CUDA"));
}

TEST_P(EveryFeature, WhatDoesNotApplyIsRefusedByName) {
  std::vector<std::pair<std::string, std::string>> refused{{"", "--max-size 1 --variants q4"},
                                                           {"", "--max-size 1 --target tensorrt"}};
  if (!is(Kind::graph)) refused.emplace_back("tune", "--state state.json");
  if (!is(Kind::language_model)) refused.emplace_back("", "--max-kl 1");
  if (!is(Kind::encoder_decoder)) refused.emplace_back("", "--max-drop 1");
  if (graphs() > 1) refused.insert(refused.end(), {{"tune", "--png chart.png"}, {"", "--integer-io"}});
  for (const auto& [command, flags] : refused)
    EXPECT_THAT(call(command, "-o out " + flags, 2).err, HasSubstr(flags.substr(0, flags.find(' '))));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

std::string name_of_kind(const testing::TestParamInfo<Kind>& tested) {
  constexpr std::array names{"graph", "language_model", "two_graphs", "encoder_decoder"};
  return names.at(tested.index);
}

INSTANTIATE_TEST_SUITE_P(Kinds, EveryFeature,
                         testing::Values(Kind::graph, Kind::language_model, Kind::two_graphs, Kind::encoder_decoder),
                         name_of_kind);

}  // namespace
}  // namespace onnxquant
