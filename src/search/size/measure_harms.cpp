#include "search/size/measure_harms.h"

#include "evaluation/harm_search.h"
#include "search/trial_judge.h"

namespace onnxquant {
namespace {

// Turns the initializers that `rounded` names into inputs of the main graph, and returns their values.
Feed make_inputs(Model& model, std::span<const Feed> rounded) {
  Feed exact;
  const auto is_rounded = [&](const Initializer& stored) {
    return std::ranges::any_of(rounded, [&](const Feed& weight) { return weight.contains(stored.name); });
  };
  for_each_graph(model.graph, [&](Graph& graph) {
    for (const Initializer& stored : graph.initializers) {
      if (is_rounded(stored)) exact[stored.name] = stored.tensor;
    }
    std::erase_if(graph.initializers, is_rounded);
  });
  for (const auto& [name, tensor] : exact) model.graph.inputs.push_back({name, type_of(tensor)});
  return exact;
}

}  // namespace

std::vector<double> measure_harms(Model model, std::span<const Feed> rounded, const Samples& samples,
                                  const Executor& executor) {
  constexpr std::size_t runs = 160;
  constexpr std::size_t fewest_samples = 2;
  constexpr std::size_t most_samples = 16;
  if (rounded.empty()) return {};
  if (!executor.final_output) model = with_scores_as_outputs(std::move(model));
  std::vector<OutputTraits> traits = output_traits(model);
  const Feed exact = make_inputs(model, rounded);
  const Session session = executor.load_float(model, {.provider = executor.provider});
  const auto run = [&](const Feed& sample, const NoiseSwitches& switches) {
    Feed feed = sample;
    for (std::size_t weight = 0; weight < switches.size(); ++weight) {
      if (switches[weight]) feed.insert(rounded[weight].begin(), rounded[weight].end());
    }
    feed.insert(exact.begin(), exact.end());
    return executor.to_judge(sample, session.run(feed));
  };
  Samples some = evenly_spaced(samples, std::clamp(runs / rounded.size(), fewest_samples, most_samples));
  some.is_streamed = false;
  Evaluator evaluator([&](const Feed& sample) { return run(sample, {}); }, std::move(traits), some, executor);
  evaluator.keep_in_memory();

  const auto measure = [&](std::span<const NoiseSwitches> settings) {
    const auto run_setting = [&](std::size_t at, const Feed& sample) { return run(sample, settings[at]); };
    std::vector<double> harms;
    for (const Evaluation& evaluation : evaluator.evaluate_each(settings.size(), run_setting, "Measuring layers"))
      harms.push_back(kl_of(worst_db(evaluation.outputs)));
    return harms;
  };
  constexpr std::size_t most_settings = 128;
  if (rounded.size() <= most_settings) {
    std::vector<NoiseSwitches> settings(rounded.size(), NoiseSwitches(rounded.size()));
    for (std::size_t weight = 0; weight < rounded.size(); ++weight) settings[weight][weight] = true;
    return measure(settings);
  }
  HarmProblem problem{.layer_costs = std::vector<double>(rounded.size(), 1),
                      .measure = measure,
                      .budget = most_settings,
                      .notable_share = 0};
  for (std::size_t weight = 0; weight < rounded.size(); ++weight) problem.layers_of_source.push_back({weight});
  return HarmSearch(std::move(problem)).rank();
}

}  // namespace onnxquant
