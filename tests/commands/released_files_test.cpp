// tests/fixtures/stored holds a file of each version of each stored format. They are never changed: a new version adds
// one.

#include "base/json/json_file.h"
#include "commands/batch/record.h"
#include "data/sources/recorded_models.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/fingerprint.h"
#include "model/graph/load.h"
#include "quant/plan/plan_file.h"
#include "runtime/statistics/statistics_file.h"
#include "search/tuner/tuning_files.h"

namespace onnxquant {
namespace {

class ReleasedFiles : public testing::Test {
 protected:
  ReleasedFiles() {
    std::filesystem::copy(project_file("tests/fixtures/stored"), folder / "", std::filesystem::copy_options::recursive);
  }

  std::filesystem::path newer(const std::string& name) {
    Json json = read_json(folder / name);
    json["version"] = 99;
    return folder.write(name, json.dump());
  }

  Folder folder;
  Model model = load_model(project_file("tests/fixtures/stored/model.onnx")).model;
  std::string identity = fingerprint(model);
  Log log;
};

auto asks_for_a_newer_release() { return rejects_with("Use a newer onnxquant"); }

TEST_F(ReleasedFiles, APlanGivesTheModelThatItGaveThen) {
  for (const std::string name : {"plan_1.json", "plan_2.json"}) {
    const Quantized outcome = quantized(model, {.plan = folder / name});
    EXPECT_THAT(outcome.result.warnings, Each(Not(HasSubstr("plan"))));
    EXPECT_GT(sqnr_db(load_model(folder / "planned.onnx").model, outcome.model, random_feed(model)), 100) << name;
  }
  EXPECT_THAT(error_of([&] { read_plan(newer("plan_1.json"), identity, log); }), asks_for_a_newer_release());
}

TEST_F(ReleasedFiles, APlanOfMatricesGivesTheModelThatItGaveThen) {
  const auto finished = folder.quantize("-m decoder.onnx -o again.onnx --plan plan_3.json --no-verify");
  ASSERT_EQ(finished.status, 0) << finished.err;
  const Model then = load_model(folder / "planned_decoder.onnx").model;
  EXPECT_GT(sqnr_db(then, load_model(folder / "again.onnx").model, random_feed(then)), 100);
}

TEST_F(ReleasedFiles, AFoldersRecordStillSaysWhatMayBeReplaced) {
  folder.save("in/model.onnx", model);
  folder.write("in/config.json", "[]");
  folder.write("out/config.json", "{}");
  folder.write("out/.onnxquant.json", folder.read("folder_1.json"));
  ASSERT_EQ(folder.quantize("-m in -o out").status, 0);
  EXPECT_EQ(folder.read("out/config.json"), "[]");
}

TEST_F(ReleasedFiles, APlanOfSeveralGraphsServesEach) {
  EXPECT_GT(sqnr_db(model, quantized(model, {.plan = folder / "plan_3_graphs.json"}).model, random_feed(model)), 25);
}

TEST_F(ReleasedFiles, ARecordingOpensWhole) {
  const auto finished = folder.quantize("-m recording_1 -o small -p int8 --min-sqnr 25 --report r.json");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(read_json(folder / "r.json")["data"][0]["found"], 16);
  // By this hash, `try` knows the model that an earlier result replaces.
  EXPECT_EQ(read_json(folder / "small/.onnxquant.json")["replaces"],
            read_json(folder / "folder_1_replaces.json")["replaces"]);
  EXPECT_THAT(error_of([&] { read_recording(newer("recording_1/recording.json").parent_path()); }),
              asks_for_a_newer_release());
}

TEST_F(ReleasedFiles, StatisticsStillServe) {
  const Quantized outcome = quantized(
      model,
      {.precision = Precision::int16, .method = Method::mse, .load_calibration = {folder / "calibration_1.json"}});
  EXPECT_EQ(outcome.result.samples, 16);
  EXPECT_GT(sqnr_db(model, outcome.model, random_feed(model)), 25);
  EXPECT_THAT(error_of([&] { read_statistics(std::array{newer("calibration_1.json")}, identity); }),
              asks_for_a_newer_release());
}

TEST_F(ReleasedFiles, TheTunersFilesOpenWhole) {
  const StateKey key{identity, read_json(folder / "tuning_2.json")["setup"].get<std::string>(), 3};
  for (const std::string name : {"tuning_2.json", "tuning_1.json"}) {
    EXPECT_THAT(log.warnings(), IsEmpty());
    write_state(folder / "again.json", key, read_state(folder / name, key, log));
    EXPECT_EQ(read_json(folder / "again.json")["measurements"], read_json(folder / name)["measurements"]);
  }
  EXPECT_THAT(log.warnings(), ElementsAre(HasSubstr("from an earlier release")));
  EXPECT_THAT(error_of([&] { read_state(newer("tuning_1.json"), key, log); }), asks_for_a_newer_release());

  const Json sections = read_json(folder / "patterns_1.json")["hardware"];
  EXPECT_THAT(read_pattern_cache(folder / "patterns_1.json", sections.begin().key()), SizeIs(3));
  EXPECT_THAT(error_of([&] { read_pattern_cache(newer("patterns_1.json"), ""); }), asks_for_a_newer_release());
}

TEST_F(ReleasedFiles, ABatchKnowsItsOutput) {
  Arguments job;
  job.files.output = folder / "planned.onnx";
  std::filesystem::rename(folder / "batch_1.json", record_path(job.files.output));
  const auto report = recorded_report(job, read_json(record_path(job.files.output))["inputs"].get<std::string>(), log);
  EXPECT_EQ(report.value_or(Json::object()).value("quantized_nodes", 0), 3);
}

}  // namespace

}  // namespace onnxquant
