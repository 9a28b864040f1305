// The readers of the files that an earlier run has written.

#include "base/json/json_file.h"
#include "data/sources/recorded_models.h"
#include "data/tensors/recorded_runs.h"
#include "evaluation/profiling/profile.h"
#include "fuzz/parsers.h"
#include "helpers/models.h"
#include "model/graph/fingerprint.h"
#include "model/graph/load.h"
#include "model/passes/prepare.h"
#include "quant/emit/emit.h"
#include "quant/plan/plan_file.h"
#include "runtime/statistics/statistics_file.h"
#include "search/tuner/tuning_files.h"

namespace onnxquant {
namespace {

struct Stored {
  Model source = load_model(project_file("tests/fixtures/stored/model.onnx")).model;
  std::string identity = fingerprint(source);
  Model prepared = [&] {
    Log log;
    normalize(source);
    return prepare(source, {}, run_constants, log);
  }();
};

const Stored& stored() {
  static const Stored model;
  return model;
}

Parser plans() {
  return {[] { return Seeds{data_file("stored/plan_1.json")}; },
          [](const std::string& bytes) {
            Log log;
            const Plan plan = read_plan(scratch().write("plan.json", bytes), stored().identity, log);
            Model model = stored().prepared;
            rescale_channels(model, plan.rescalings);
            emit(std::move(model), plan, 1);
          }};
}

Parser matrix_plans() {
  return {[] { return Seeds{data_file("stored/plan_3.json")}; },
          [](const std::string& bytes) {
            static const Model source = load_model(project_file("tests/fixtures/stored/decoder.onnx")).model;
            Log log;
            emit(normalized(source), read_plan(scratch().write("plan.json", bytes), fingerprint(source), log), 1);
          }};
}

Parser statistics() {
  return {[] { return Seeds{data_file("stored/calibration_1.json")}; },
          [](const std::string& bytes) {
            read_statistics(std::vector{scratch().write("s.json", bytes), scratch().write("t.json", bytes)},
                            stored().identity);
          }};
}

Parser tuner_states() {
  return {[] { return Seeds{data_file("stored/tuning_1.json")}; },
          [](const std::string& bytes) {
            static const std::string setup = Json::parse(data_file("stored/tuning_1.json"))["setup"];
            Log log;
            read_state(scratch().write("state.json", bytes), {stored().identity, setup, 3}, log);
          }};
}

Parser pattern_caches() {
  return {[] { return Seeds{data_file("stored/patterns_1.json")}; },
          [](const std::string& bytes) {
            static const std::string hardware =
                Json::parse(data_file("stored/patterns_1.json"))["hardware"].begin().key();
            read_pattern_cache(scratch().write("cache.json", bytes), hardware);
          }};
}

// The index of a recording starts with a brace, and anything else is a file of runs.
Parser recorded_applications() {
  return {[] {
            return Seeds{data_file("stored/recording_1/recording.json"),
                         data_file("stored/recording_1/1.samples").substr(0, 680)};
          },
          [](const std::string& bytes) {
            if (bytes.starts_with('{')) read_recording(scratch().write("seen/recording.json", bytes).parent_path());
            if (!bytes.starts_with('{')) read_runs(scratch().write("seen/1.samples", bytes));
          }};
}

Parser profiles() {
  return {[] {
            return Seeds{R"([{"cat": "Node", "pid": 1, "tid": 1, "dur": 5, "ts": 2, "ph": "X", "name": "a_kernel_time",
                "args": {"op_name": "Add", "provider": "CPUExecutionProvider", "input_type_shape": [{"float": [1, 2]}]}},
              {"cat": "Session", "pid": 1, "tid": 1, "dur": 9, "ts": 1, "ph": "X", "name": "model_run", "args": {}}])"};
          },
          [](const std::string& bytes) {
            Log log;
            tabulate(parse_profile(repair_profile(bytes), log), {.by_node = true, .with_shape = true});
          }};
}

}  // namespace

Parsers stored_parsers() {
  return {{"plans", plans()},
          {"matrix_plans", matrix_plans()},
          {"statistics", statistics()},
          {"tuner_states", tuner_states()},
          {"pattern_caches", pattern_caches()},
          {"recorded_applications", recorded_applications()},
          {"profiles", profiles()}};
}

}  // namespace onnxquant
