#include "search/size/weight_widths.h"

#include "quant/emit/emit.h"
#include "quant/formats/quantize_tensor.h"
#include "search/size/measure_harms.h"

namespace onnxquant {
namespace {

constexpr std::size_t wide_choice = 1;

std::uint64_t stored_bytes(const Tensor& weight, const Quantizer& quantizer) {
  const std::size_t scales = quantizer.encodings.size();
  return byte_count(quantizer.format.type, weight.size() + scales) + (sizeof(float) * scales);
}

}  // namespace

WeightWidths::WeightWidths(const GraphIndex& prepared, const Recipe& recipe, const Executor& executor)
    : prepared_(&prepared), recipe_(recipe), executor_(&executor) {
  const Calibration none;
  Recipe widest = recipe;
  widest.placement->format = recipe.placement->format.with_byte_weights();
  const Plan wide = build_plan({&prepared, &none, widest}, executor.threads).plan;
  const SiteMap wide_sites(wide);
  for (Quantizer& quantizer : build_plan({&prepared, &none, recipe}, executor.threads).plan.quantizers) {
    const Site& site = quantizer.sites.front();
    if (!quantizer.is_weight || traits(quantizer.format.type).bits != 4) continue;
    const Tensor& weight = *prepared.constant(site.tensor);
    const Quantizer& wider = wide.quantizers[wide_sites.at_input(*prepared.node_named(site.node), site.input).value()];
    offers.choices.push_back({{{quantizer.format.type}, stored_bytes(weight, quantizer)},
                              {{wider.format.type}, stored_bytes(weight, wider)}});
    narrow_.push_back(std::move(quantizer));
  }
  // The bytes of the choices are estimates. These two steps make the least size exact.
  const Picks smallest = offers.pick(0);
  const std::uint64_t exact = size_of({&prepared, &none, recipe_for(smallest)});
  for (std::size_t weight = 0; weight < smallest.size(); ++weight) {
    const std::uint64_t least = offers.choices[weight][smallest[weight]].bytes;
    for (FormatChoice& choice : offers.choices[weight]) choice.bytes -= least;
  }
  offers.rest = exact;
}

void WeightWidths::measure(const Samples& samples) {
  // Four more bits would leave a 256th of the noise, but a scale for each channel is coarser than one for each block.
  constexpr double noise_left = 0.01;
  std::vector<Feed> rounded;
  for (const Quantizer& quantizer : narrow_) {
    const std::string& name = quantizer.sites.front().tensor;
    rounded.push_back({{name, rounded_weight(*prepared_->constant(name), quantizer)}});
  }
  for (std::size_t weight = 0; const double harm : measure_harms(prepared_->model(), rounded, samples, *executor_)) {
    executor_->log->detail("'{}' alone in 4 bits gives {:.1f} dB", rounded[weight].begin()->first, db_of_kl(harm));
    offers.choices[weight].front().kl = harm;
    offers.choices[weight++].back().kl = harm * noise_left;
  }
}

Recipe WeightWidths::recipe_for(const Picks& picks) const {
  Recipe recipe = recipe_;
  PlacementRules& rules = *recipe.placement;
  for (std::size_t weight = 0; weight < picks.size(); ++weight) {
    if (picks[weight] != wide_choice) continue;
    for (const Site& site : narrow_[weight].sites) rules.overrides[site.node] = {rules.format.with_byte_weights()};
  }
  return recipe;
}

Recipe WeightWidths::recipe_within(std::uint64_t bytes) const {
  // Of the methods, only GPTQ adds no bytes.
  constexpr double room_for_methods = 1.03;
  Recipe recipe = recipe_for(offers.pick(bytes));
  if (static_cast<double>(bytes) < room_for_methods * static_cast<double>(offers.least()))
    recipe.methods = {.gptq = recipe.methods.gptq};
  return recipe;
}

std::uint64_t WeightWidths::size_of(const PlanInputs& inputs) const {
  Candidate candidate = build_plan(inputs, executor_->threads);
  return size_on_disk(emit(std::move(candidate.model), candidate.plan, executor_->threads).model);
}

void WeightWidths::shrink_to(std::uint64_t bytes, PlanInputs& inputs) const {
  Picks picks = offers.pick(bytes);
  for (std::uint64_t size = size_of(inputs); size > bytes; size = size_of(inputs)) {
    const std::uint64_t expected = offers.size_of(picks);
    if (expected == offers.least()) {
      inputs.recipe = recipe_for(offers.pick(0));
      inputs.corrections = {};
      executor_->log->warn("The accuracy methods are left out, since they do not fit into --max-size.");
      return;
    }
    picks = offers.pick(expected - std::min(size - bytes, expected));
    inputs.recipe.placement->overrides = recipe_for(picks).placement->overrides;
  }
}

}  // namespace onnxquant
