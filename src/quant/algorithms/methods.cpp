#include "quant/algorithms/methods.h"

#include "quant/algorithms/balance.h"

namespace onnxquant {
namespace {

// An output with few scores, such as yes and no, needs more samples: its SQNR varies by several dB between draws of 16.
std::size_t trial_sample_count(const Model& model, const Samples& samples) {
  constexpr std::size_t usual = 16;
  constexpr std::int64_t narrow = 16;
  const bool has_few_scores = std::ranges::any_of(model.graph.outputs, [](const ValueInfo& output) {
    const auto& shape = output.type.shape;
    return shape && !shape->empty() && shape->size() <= 2 && shape->back().is_fixed() && shape->back().size <= narrow;
  });
  return has_few_scores ? 4 * usual : share_of(samples, usual);
}

RewriteSearch begin_search(const GraphIndex& index, const Recipe& recipe, const Placement& placement,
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

  RewriteSearch search{.samples = samples};
  add_wanted_channels(context, to_equalize, search.tensors);
  add_wanted_channels(context, to_smooth, search.tensors);
  if (methods.bias_correction && !search.tensors.empty()) search.bias_outputs = bias_outputs(index, placement);
  search.find = [=, log = executor.log](const Survey& survey) {
    Rewrites rewrites;
    if (methods.equalize) rewrites.push_back(std::make_shared<Rewrite>(equalize(context, to_equalize, survey)));
    if (methods.smooth) rewrites.push_back(std::make_shared<Rewrite>(smooth(context, to_smooth, survey)));
    log->step("Searched factors for the channels of {}", counted(survey.size(), "tensor"));
    return rewrites;
  };
  return search;
}

}  // namespace

std::vector<Observer> MethodSetup::survey_observers() {
  if (!search) return {};
  return {channel_observer(search->tensors, search->samples, search->survey),
          channel_observer(search->bias_outputs, bias_samples, bias_means)};
}

void MethodSetup::finish_search() {
  if (search) rewrites = search->find(search->survey);
  search.reset();
}

std::vector<Observer> MethodSetup::gptq_observers() {
  return gptq_layers ? std::vector{gptq_layers->observer()} : std::vector<Observer>{};
}

MethodSetup set_up_methods(const GraphIndex& prepared, const Recipe& recipe, const Placement& placement,
                           const Samples& samples, const Samples& held_out, const Executor& executor) {
  constexpr std::size_t layer_input_bytes = std::size_t{24} << 20U;
  const std::size_t wanted = trial_sample_count(prepared.model(), samples);
  MethodSetup setup{evenly_spaced(held_out.indices.empty() ? samples : held_out, wanted), samples};
  if (held_out.indices.empty() && samples.indices.size() >= 3) {
    setup.trial_samples = evenly_spaced(samples, std::min(wanted, samples.indices.size() / 3));
    std::erase_if(setup.fitting_samples.indices,
                  [&](std::size_t at) { return std::ranges::binary_search(setup.trial_samples.indices, at); });
  }

  // With fewer samples, the survey underrates channels with long tails, and rescaling them does harm.
  constexpr std::size_t fewest_surveyed = 24;
  const Samples surveyed = evenly_spaced(setup.fitting_samples, std::max(fewest_surveyed, share_of(samples, 32)));
  setup.bias_samples = evenly_spaced(surveyed, share_of(samples, most_bias_samples));
  if (recipe.methods.equalize || recipe.methods.smooth)
    setup.search = begin_search(prepared, recipe, placement, surveyed, executor);
  if (recipe.methods.gptq) setup.gptq_layers.emplace(prepared, placement, setup.fitting_samples, layer_input_bytes);
  return setup;
}

}  // namespace onnxquant
