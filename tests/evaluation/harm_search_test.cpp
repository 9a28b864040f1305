#include "evaluation/harm_search.h"

#include "helpers/matchers.h"

namespace onnxquant {
namespace {

// Each source has a layer of its own, and their noises add up.
HarmProblem additive_problem(const std::vector<double>& noises, std::size_t& measured) {
  HarmProblem problem{.layer_costs = std::vector<double>(noises.size(), 1), .budget = 1000};
  for (std::size_t at = 0; at < noises.size(); ++at) problem.layers_of_source.push_back({at});
  problem.measure = [noises, &measured](std::span<const NoiseSwitches> settings) {
    std::vector<double> sums;
    for (const NoiseSwitches& setting : settings) {
      double& sum = sums.emplace_back();
      for (std::size_t at = 0; at < noises.size(); ++at) sum += setting[at] ? noises[at] : 0;
    }
    measured += settings.size();
    return sums;
  };
  return problem;
}

TEST(HarmSearch, FindsAFewLayersAmongManyWithFewMeasurements) {
  std::vector<double> noises(1000, 1e-3);
  noises[17] = 1000;
  noises[640] = 100;
  noises[641] = 10;
  std::size_t measured = 0;
  HarmSearch search(additive_problem(noises, measured));
  ASSERT_TRUE(search.reduce_to(2e-3));
  EXPECT_THAT(search.changed(), ElementsAre(17, 640, 641));
  EXPECT_NEAR(search.noise(), 0.997, 1e-9);
  EXPECT_LT(measured, 100);
}

TEST(HarmSearch, TakesTheCheaperOfTwoEquallyHarmfulLayers) {
  std::size_t measured = 0;
  HarmProblem problem = additive_problem({1, 1}, measured);
  problem.layer_costs = {5, 1};
  HarmSearch search(std::move(problem));
  search.reduce_to(0.6);
  EXPECT_THAT(search.changed(), ElementsAre(1));
}

TEST(HarmSearch, ChangesEveryLayerThatASourceNeeds) {
  std::size_t measured = 0;
  HarmProblem problem = additive_problem({0.01, 1, 0.01, 0.01}, measured);
  problem.layers_of_source[1] = {1, 2};
  HarmSearch search(std::move(problem));
  search.reduce_to(0.5);
  EXPECT_THAT(search.changed(), ElementsAre(1, 2));
  EXPECT_NEAR(search.noise(), 0.02, 1e-9);
}

TEST(HarmSearch, ListsWhatGainedLeastForItsCostFirst) {
  std::size_t measured = 0;
  HarmProblem problem = additive_problem({100, 1, 30, 0}, measured);
  problem.layer_costs = {20, 1, 1, 1};
  HarmSearch search(std::move(problem));
  search.reduce_to(1e-4);
  EXPECT_THAT(search.least_useful_first(), ElementsAre(1, 0, 2));
}

}  // namespace
}  // namespace onnxquant
