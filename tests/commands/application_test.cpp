// `record`, `try` and --metric-command, on the application in helpers/application_main.cpp.

#include "base/json/json_file.h"
#include "data/sources/recorded_models.h"
#include "data/tensors/recorded_runs.h"
#include "evaluation/metric_command.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

Model application_model(double gain, std::int64_t hidden = 128) {
  return parse_model(fmt::format(R"(g (float[rows,64] x) => (float[rows,32] y) <float gain = {{{:.4f}}}> {{
      [first] a = MatMul(x, u) b = Relu(a) [second] c = MatMul(b, v) y = Mul(c, gain) }})",
                                 gain),
                     {{"u", {64, hidden}}, {"v", {hidden, 32}}});
}

class InApplication : public testing::Test {
 protected:
  InApplication() { folder.save("m.onnx", application_model(1)); }

  Folder::Finished call(const std::string& arguments, int status = 0, const std::string& before = "true") {
    const Folder::Finished finished = folder.quantize(arguments, before);
    EXPECT_EQ(finished.status, status) << arguments << '\n' << finished.err;
    return finished;
  }
  static std::string application(const std::string& words) { return fmt::format("{} {}", TEST_APPLICATION, words); }
  Folder::Finished record(const std::string& words, const std::string& flags = "", int status = 0) {
    return call(fmt::format("record -o seen {} -- {}", flags, application(words)), status);
  }
  std::string unobserved(const std::string& words) {
    EXPECT_EQ(folder.quantize("--version", application(words) + " > plain.txt").status, 0);
    return folder.read("plain.txt");
  }
  [[nodiscard]] std::vector<RecordedRun> kept_runs() const { return read_runs(folder / "seen/1.samples"); }

  Folder folder;
};

class EachWayToRun : public InApplication, public testing::WithParamInterface<std::string> {};

TEST_P(EachWayToRun, IsRecordedUnchangedAndGetsTheResult) {
  const std::string words = "m.onnx " + GetParam();
  const std::string source = folder.read("m.onnx");
  const std::string plain = unobserved(words);
  EXPECT_EQ(record(words).out, plain);
  const std::vector<RecordedModel> models = read_recording(folder / "seen");
  ASSERT_THAT(models, SizeIs(1));
  EXPECT_EQ(models[0].name, "m.onnx");
  EXPECT_EQ(models[0].runs, GetParam() == "threads" || GetParam() == "children" ? 1200 : 600);
  EXPECT_EQ(models[0].path.is_relative(), GetParam() == "memory");

  call("-m seen -o small -p int8 --report r.json");
  EXPECT_EQ(read_json(folder / "r.json")["checked_on"], "held_out");
  const Folder::Finished tried = call("try small -- " + application(words));
  EXPECT_THAT(tried.err, HasSubstr("by small/m.onnx"));
  EXPECT_NE(tried.out, plain);
  EXPECT_NEAR(std::stod(tried.out), std::stod(plain), 0.05 * std::abs(std::stod(plain)));
  EXPECT_EQ(folder.read("m.onnx"), source);
}

INSTANTIATE_TEST_SUITE_P(, EachWayToRun, testing::Values("path", "memory", "binding", "threads", "children"),
                         [](const auto& way) { return way.param; });

TEST_F(InApplication, OneThatLinksTheRuntimeIsSeen) {
  const std::string example = fmt::format("{} {}", EXAMPLE_APPLICATION, project_file("data/shapes.onnx").string());
  const std::string plain = call("record -o seen -- " + example).out;
  call("-m seen -o small");
  EXPECT_NEAR(std::stod(call("try small -- " + example).out), std::stod(plain), 3);
}

TEST_F(InApplication, TheSampleIsBoundedSeededAndHasTheExtremeShapes) {
  const auto numbers = [&](const std::string& flags) {
    record("m.onnx rows", "--samples 12 " + flags);
    std::vector<std::uint64_t> found;
    std::ranges::transform(kept_runs(), std::back_inserter(found), &RecordedRun::number);
    return found;
  };
  const std::vector<std::uint64_t> first = numbers("");
  EXPECT_THAT(first, AllOf(SizeIs(12), Contains(70), Contains(130), Contains(Gt(400))));
  EXPECT_EQ(numbers(""), first);
  EXPECT_NE(numbers("--seed 5"), first);
}

TEST_F(InApplication, ARecordingIsPrivate) {
  call("record -o seen -- " + application("m.onnx memory"), 0, "umask 0");
  using std::filesystem::perms;
  for (const char* name : {"seen", "seen/recording.json", "seen/1.samples", "seen/1.onnx"})
    EXPECT_EQ(std::filesystem::status(folder / name).permissions() & (perms::group_all | perms::others_all),
              perms::none)
        << name;
}

TEST_F(InApplication, AModelWithStateKeepsRunsThatFollowEachOther) {
  folder.save("m.onnx", parse_model(R"(g (float[1,64] x, float[1,64] state) => (float[1,64] y, float[1,64] next_state) {
      a = MatMul(x, u) b = MatMul(state, v) c = Add(a, b) next_state = Tanh(c) y = MatMul(next_state, w) })",
                                    {{"u", {64, 64}}, {"v", {64, 64}}, {"w", {64, 64}}}));
  record("m.onnx state");
  const std::vector<RecordedRun> steps = read_runs(folder / "seen/1.steps");
  ASSERT_THAT(steps, SizeIs(128));
  EXPECT_EQ(steps.back().number, steps.front().number + 127);
  call("-m seen -o small -p w8a32");
}

TEST_F(InApplication, AKilledOneLeavesItsRecordingAndItsStatus) {
  record("m.onnx killed", "", 128 + SIGKILL);
  EXPECT_THAT(kept_runs(), SizeIs(Ge(100)));
}

TEST_F(InApplication, OneThatCannotWriteRunsToItsEnd) {
  const std::string plain = unobserved("m.onnx rows");
  // A file may have 1 KiB, which holds a sample of up to three rows.
  const auto finished = call(fmt::format("record -o seen -- prlimit --fsize=1024 {}", application("m.onnx rows")));
  EXPECT_EQ(finished.out, plain);
  EXPECT_THAT(finished.err, HasSubstr("Some samples could not be written"));
  for (const RecordedRun& run : kept_runs()) EXPECT_LE(run.feed.at("x").shape()[0], 3);
}

TEST_F(InApplication, WhatIsNotSeenIsAnErrorThatLosesNothing) {
  record("m.onnx");
  const std::string samples = folder.read("seen/1.samples");
  EXPECT_THAT(call("record -o seen -- env -i " + application("m.onnx"), 1).err, HasSubstr("statically"));
  EXPECT_THAT(call("record -o seen -- no-such-program", 1).err, HasSubstr("no-such-program"));
  EXPECT_EQ(folder.read("seen/1.samples"), samples);
  folder.write("notes/a.txt", "mine");
  EXPECT_THAT(call("record -o notes -- " + application("m.onnx"), 2).err, HasSubstr("neither empty nor a recording"));
}

TEST_F(InApplication, ANewRecordingDoesNotReplaceTheModelThatItIsOf) {
  record("m.onnx memory");
  EXPECT_THAT(record("seen/1.onnx", "", 1).err, HasSubstr("another folder"));
  EXPECT_EQ(folder.read("seen/1.onnx"), folder.read("m.onnx"));
}

TEST_F(InApplication, NamesakesGetFolders) {
  folder.save("a/onnx/model.onnx", application_model(2));
  folder.save("b/onnx/model.onnx", application_model(3));
  record("a/onnx/model.onnx b/onnx/model.onnx m.onnx");
  call("-m seen -o small");
  EXPECT_THAT(folder.files(), testing::IsSupersetOf({"small/a/model.onnx", "small/b/model.onnx", "small/m.onnx"}));
  EXPECT_THAT(call("try small -- " + application("b/onnx/model.onnx")).err, HasSubstr("by small/b/model.onnx"));
}

TEST_F(InApplication, AModelIsFoundByItsContent) {
  record("m.onnx");
  call("-m seen -o small");
  std::filesystem::rename(folder / "m.onnx", folder / "moved.onnx");
  call("-m moved.onnx --data seen -o q.onnx");
  call("try small -- " + application("moved.onnx"));
  EXPECT_THAT(call("-m seen -o small", 2).err, HasSubstr("m.onnx"));

  folder.save("m.onnx", application_model(2));
  EXPECT_THAT(call("-m seen -o small", 2).err, HasSubstr("has changed"));
  EXPECT_THAT(call("-m m.onnx --data seen -o q.onnx", 2).err, HasSubstr("no samples for a model with these weights"));
  EXPECT_THAT(call("try small -- " + application("m.onnx"), 1).err, HasSubstr("none of them was replaced"));
}

TEST_F(InApplication, ADamagedRecordingIsAnError) {
  record("m.onnx");
  folder.write("seen/1.samples", folder.read("seen/1.samples").substr(0, 5000));
  EXPECT_THAT(call("-m seen -o small", 1).err, HasSubstr("is damaged"));
}

TEST_F(InApplication, TheCheckKeepsAwayFromTheRunsOfCalibration) {
  record("m.onnx");
  Log log;
  const DrawnSamples drawn =
      draw_in_time(recorded_samples(folder / "seen/1.samples", application_model(1).graph.inputs, log),
                   {.count = 100, .spare_count = 24});
  ASSERT_THAT(drawn.spare.indices, SizeIs(24));
  EXPECT_GT(*drawn.spare.dataset->moment(drawn.spare.indices.front()),
            *drawn.chosen.dataset->moment(drawn.chosen.indices.back()) + 15);
}

TEST_F(InApplication, TheOtherCommandsTakeARecording) {
  folder.save("n.onnx", application_model(2));
  record("m.onnx n.onnx");
  call("-m seen -o small -p int8 --save-plan plan.json");
  call("-m seen -o again --plan plan.json");
  EXPECT_EQ(folder.read("again/n.onnx"), folder.read("small/n.onnx"));
  EXPECT_THAT(call("compare -m seen --quantized small").out, HasSubstr("n.onnx"));
  call("tune -m seen -o tuned --min-sqnr 25 --time-limit 5");
  call("-m seen -o strict -p int8 --min-sqnr 200", 3);
}

class ByCommand : public InApplication {
 protected:
  ByCommand() {
    // The second model's error counts a thousand times as much.
    folder.save("m.onnx", application_model(0.001));
    folder.save("n.onnx", application_model(1, 96));
    record("m.onnx n.onnx distance");
  }
  static std::string judged(const std::string& flags) {
    return fmt::format("-m seen -o small --report r.json --lower-is-better --metric-command '{}' {}",
                       application("m.onnx n.onnx distance"), flags);
  }
  [[nodiscard]] Json report() const { return read_json(folder / "r.json"); }
};

TEST_F(ByCommand, TheReportHasWhatItPrints) {
  call(judged(""));
  const Json metric = report()["task_metric"];
  EXPECT_EQ(metric["name"], "command");
  EXPECT_EQ(metric["before"], 0);
  EXPECT_EQ(metric["after"], std::stod(call("try small -- " + application("m.onnx n.onnx distance")).out));
}

TEST_F(ByCommand, OnlyTheModelToBlameIsMended) {
  call(judged(""));
  const std::string innocent = folder.read("small/m.onnx");
  const double limit = 0.7 * report()["task_metric"]["after"].get<double>();
  call(judged(fmt::format("--max-drop {}", limit)));
  EXPECT_LE(report()["task_metric"]["after"], limit);
  EXPECT_LE(report()["task_metric"]["count"], 7);
  EXPECT_THAT(report()["graphs"][1]["mended_for"].dump(), HasSubstr("--metric-command gave"));
  EXPECT_EQ(folder.read("small/m.onnx"), innocent);
}

TEST_F(ByCommand, AMissedGateWritesNoModel) {
  EXPECT_THAT(call(judged("-p int8 --no-rescue --max-drop 1e-9"), 3).err, HasSubstr("--max-drop"));
  EXPECT_FALSE(std::filesystem::exists(folder / "small"));
}

TEST_F(ByCommand, OneThatGivesNoFigureIsAnError) {
  const auto error = [&](const std::string& script) {
    folder.write("score.sh", script);
    return call("-m seen -o small --metric-timeout 3 --metric-command 'sh score.sh'", 1).err;
  };
  EXPECT_THAT(error("echo no memory >&2; exit 4"), AllOf(HasSubstr("4"), HasSubstr("no memory")));
  EXPECT_THAT(call("-m seen -o small --metric-command 'N=3 sh score.sh'", 1).err, HasSubstr("sh -c"));
  EXPECT_THAT(error("sleep 100"), HasSubstr("--metric-timeout"));
  EXPECT_THAT(error("echo accuracy: 0.9"), HasSubstr("a number alone on its last line"));
  EXPECT_THAT(error("echo 0.9"), HasSubstr("was not seen to run"));
  EXPECT_THAT(error(fmt::format("test -e cache || {} > cache; cat cache", application("m.onnx n.onnx"))),
              HasSubstr("keep a cache"));
  EXPECT_FALSE(std::filesystem::exists(folder / "small"));
}

TEST(MetricOfCommand, IsTheNumberOnTheLastLine) {
  EXPECT_EQ(parse_metric("loading\n12\r\n -1.5e1 % \n\n"), -15);
  for (const char* output : {"", "1\ndone", "nan", "inf", "1,5", "0.5 0.7"})
    EXPECT_EQ(parse_metric(output), std::nullopt) << output;
}

}  // namespace
}  // namespace onnxquant
