#pragma once

#include "quant/plan/build_plan.h"
#include "search/size/size_budget.h"

namespace onnxquant {

/// The size budget of a graph that is planned as a whole. Each weight keeps the recipe's 4 bits, or gets 8.
class WeightWidths {
 public:
  /// The index and the executor must outlive it.
  WeightWidths(const GraphIndex& prepared, const Recipe& recipe, const Executor& executor);

  /// Fills in the `kl` of the offers.
  void measure(const Samples& samples);

  /// Returns the recipe with the most faithful widths that fit, before the accuracy methods have added anything.
  [[nodiscard]] Recipe recipe_within(std::uint64_t bytes) const;

  /// Makes room for what those have added, by narrowing the weights that gain least from their bytes.
  void shrink_to(std::uint64_t bytes, PlanInputs& inputs) const;

  SizeOffers offers;

 private:
  [[nodiscard]] Recipe recipe_for(const Picks& picks) const;
  [[nodiscard]] std::uint64_t size_of(const PlanInputs& inputs) const;

  const GraphIndex* prepared_;
  Recipe recipe_;
  const Executor* executor_;
  std::vector<Quantizer> narrow_;  // It has the quantizer of each weight among the offers.
};

}  // namespace onnxquant
