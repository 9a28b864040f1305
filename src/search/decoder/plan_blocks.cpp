#include "search/decoder/plan_blocks.h"

#include "quant/lowering/nbits.h"
#include "search/decoder/size_budget.h"

namespace onnxquant {

Plan plan_blocks(const Model& model, const Decoder& decoder, const BlockRecipe& recipe,
                 const std::function<std::span<const TokenIds>()>& windows, const Executor& executor) {
  recipe.filter.warn_of_unmatched(model, *executor.log);
  Plan plan = recipe.empty_plan();
  const std::vector<WeightMatrix> matrices = select_matrices(GraphIndex(model), decoder, recipe, plan);
  const BlockJob job{&model, &decoder, &recipe, matrices, &executor};
  std::optional<SizeBudget> budget;
  if (recipe.max_bytes) budget.emplace(job);

  const std::span<const TokenIds> text = windows();
  const std::vector<BlockFormat> formats =
      budget ? std::move(*budget).most_faithful(text) : recipe.formats_for(matrices);
  plan.matrices = round_in_order(job, formats, recipe.gptq || recipe.smooth ? text : std::span<const TokenIds>{});
  executor.log->step("Rounded {} matrices", matrices.size());
  return plan;
}

bool drop_harmful_integer_compute(const DecoderCheck& check, const LanguageCheck& found, Emission& result, Plan& plan,
                                  Log& log) {
  // Float kernels decode several times more slowly, so they must win by this much, and by a third.
  constexpr double least_gain = 0.02;
  Emission in_float = result;
  if (found.scores.kl() < least_gain || !set_integer_compute(in_float.model, false)) return false;
  const double before = found.quick_scores.kl();
  const double after = check.quick_kl(in_float, plan);
  log.step("The KL divergence is {:.4f} with integer compute, and {:.4f} without", before, after);
  if (before - after < std::max(least_gain, before / 3)) return false;
  log.warn(
      "Integer compute raises the KL divergence from {:.3f} to {:.3f}, so the 4-bit matrices compute in float, which "
      "is slower. --integer-compute keeps it.",
      after, before);
  result = std::move(in_float);
  plan.lowerings.integer_compute = false;
  return true;
}

}  // namespace onnxquant
