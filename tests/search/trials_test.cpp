#include "data/sources/open_samples.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/passes/prepare.h"
#include "quant/calibrate.h"
#include "quant/placement/place.h"
#include "search/recover_accuracy.h"

namespace onnxquant {
namespace {

class TrialsOfAClassifier : public testing::Test {
 protected:
  // Returns the trials of a run. `shares_pass` says whether the judge takes its float model from the calibration.
  std::vector<MethodTrial> trials(bool shares_pass, std::optional<double> least_db = {}) {
    const GraphIndex index(model);
    const Placement placement = place(index, *recipe.target, *recipe.placement);
    MethodSetup setup = set_up_methods(index, recipe, placement, samples, {}, executor);
    TrialJudge judge(model, setup.trial_samples, {}, executor);
    CalibrationNeeds needs{.methods = &setup};
    if (shares_pass) needs.observers.push_back(judge.observer());
    const Calibration calibration = calibrate(index, recipe, placement, needs, samples, {}, executor);
    PlanInputs inputs{&index, &calibration, recipe};
    return recover_accuracy(inputs, std::move(setup), std::move(judge), executor, least_db);
  }

  std::vector<std::string> order_for(double least_db) {
    std::vector<std::string> names;
    for (const MethodTrial& trial : trials(true, least_db)) names.push_back(trial.name);
    return names;
  }

  Log log;
  Executor executor{.log = &log};
  Model model = prepare(
      parse_model("g (float[24,128] x) => (float[24,128] y) { h = MatMul(x, w)  y = Softmax(h) }", {{"w", {128, 128}}}),
      {}, run_constants, log);
  Samples samples = open_inputs(model, {}, 24, log).samples;
  Recipe recipe{.target = &traits(Target::cpu),
                .placement = PlacementRules{.format = {.activation = Format{}}},
                .methods = {.gptq = true}};
};

TEST_F(TrialsOfAClassifier, TheCalibratedModelJudgesAsANewlyLoadedOne) {
  const MethodTrial alone = trials(false).at(0);
  const MethodTrial shared = trials(true).at(0);
  EXPECT_THAT(alone.sqnr_db.before, AllOf(Gt(20), Lt(60)));
  EXPECT_NEAR(shared.sqnr_db.before, alone.sqnr_db.before, 1e-3);
  EXPECT_NEAR(shared.sqnr_db.after, alone.sqnr_db.after, 1e-3);
}

TEST_F(TrialsOfAClassifier, RowScalesWaitForGptqWhileTheGoalIsWithinReach) {
  std::vector<std::vector<std::string>> orders;
  for (int least_db = 10; least_db < 50; ++least_db) orders.push_back(order_for(least_db));
  orders.erase(std::ranges::unique(orders).begin(), orders.end());
  EXPECT_THAT(orders,
              ElementsAre(ElementsAre("gptq"), ElementsAre("gptq", "row_scales"), ElementsAre("row_scales", "gptq")));
}

}  // namespace
}  // namespace onnxquant
