#include "quant/algorithms/methods.h"

#include "quant/algorithms/balance.h"

namespace onnxquant {
namespace {

// An output with few scores, such as yes and no, needs more samples: its SQNR varies by several dB between draws of 16.
std::size_t trial_sample_count(const Model& model) {
  constexpr std::size_t usual = 16;
  constexpr std::int64_t narrow = 16;
  const bool has_few_scores = std::ranges::any_of(model.graph.outputs, [](const ValueInfo& output) {
    const auto& shape = output.type.shape;
    return shape && !shape->empty() && shape->size() <= 2 && shape->back().is_fixed() && shape->back().size <= narrow;
  });
  return has_few_scores ? 4 * usual : usual;
}

Rewrites find_rewrites(const GraphIndex& index, const Recipe& recipe, const Placement& placement,
                       const Samples& samples, const Executor& executor) {
  constexpr double noise_left_by_gptq = 0.3;
  const Methods& methods = recipe.methods;
  const BalanceContext context{.index = &index,
                               .placement = &placement,
                               .dynamic = recipe.lowerings.dynamic,
                               .weight_noise = methods.gptq ? noise_left_by_gptq : 1,
                               .samples = samples.indices.size(),
                               .threads = executor.threads};
  const std::vector<ChannelGroup> all = find_channel_groups(index);
  const auto to_equalize = methods.equalize ? groups_to_equalize(all) : std::vector<ChannelGroup>{};
  const auto to_smooth = methods.smooth ? groups_to_smooth(context, all) : std::vector<ChannelGroup>{};

  std::map<std::string, ChannelAxis> tensors;
  add_wanted_channels(context, to_equalize, tensors);
  add_wanted_channels(context, to_smooth, tensors);
  const Survey survey = survey_channels(index.model(), tensors, samples, executor);
  executor.log->step("Measured the channels of {}", counted(tensors.size(), "tensor"));

  Rewrites rewrites;
  if (methods.equalize) rewrites.push_back(std::make_shared<Rewrite>(equalize(context, to_equalize, survey)));
  if (methods.smooth) rewrites.push_back(std::make_shared<Rewrite>(smooth(context, to_smooth, survey)));
  executor.log->step("Searched their factors");
  return rewrites;
}

}  // namespace

std::vector<Observer> MethodSetup::observers() {
  return gptq_groups.empty() ? std::vector<Observer>{} : std::vector{gptq_groups.front().observer()};
}

MethodSetup set_up_methods(const GraphIndex& prepared, const Recipe& recipe, const Placement& placement,
                           const Samples& samples, const Samples& held_out, const Executor& executor) {
  constexpr std::size_t channel_samples = 32;
  constexpr std::size_t layer_input_bytes = std::size_t{512} << 20U;
  const std::size_t wanted = trial_sample_count(prepared.model());
  MethodSetup setup{evenly_spaced(held_out.indices.empty() ? samples : held_out, wanted), samples};
  if (held_out.indices.empty() && samples.indices.size() >= 3) {
    setup.trial_samples = evenly_spaced(samples, std::min(wanted, samples.indices.size() / 3));
    std::erase_if(setup.fitting_samples.indices,
                  [&](std::size_t at) { return std::ranges::binary_search(setup.trial_samples.indices, at); });
  }

  if (recipe.methods.equalize || recipe.methods.smooth) {
    setup.rewrites =
        find_rewrites(prepared, recipe, placement, evenly_spaced(setup.fitting_samples, channel_samples), executor);
  }
  if (recipe.methods.gptq)
    setup.gptq_groups = GptqGroup::of(prepared, placement, setup.fitting_samples, layer_input_bytes);
  return setup;
}

RoundedWeights round_weights(MethodSetup& setup, const Model& prepared, const Candidate& candidate,
                             const Executor& executor) {
  const GraphIndex index(candidate.model);
  RoundedWeights roundings;
  for (GptqGroup& group : setup.gptq_groups) {
    if (&group != &setup.gptq_groups.front())
      executor.observe(prepared, setup.fitting_samples, "Gathering inputs", std::array{group.observer()});
    roundings.merge(group.round(index, candidate.plan, executor));
  }
  executor.log->step("Rounded {} in {}", counted(roundings.size(), "weight"),
                     counted(setup.gptq_groups.size(), "group"));
  return roundings;
}

}  // namespace onnxquant
