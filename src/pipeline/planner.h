#pragma once

#include "algorithms/balance.h"
#include "algorithms/gptq_groups.h"
#include "pipeline/calibration.h"
#include "pipeline/recipe.h"
#include "quant/place_mixed.h"

namespace onnxquant {

/// A plan, and the model that it is for: the prepared one with the plan's rescalings.
struct Draft {
  Model model;
  Plan plan;
};

/// What a plan is made from, beside the statistics.
struct Ingredients {
  PlacementRules rules;
  std::optional<Treatments> treatments;  ///< Empty where all nodes go by the rules.

  std::vector<std::shared_ptr<const Rewrite>> rewrites;
  std::shared_ptr<const RoundedWeights> roundings;
  BiasShifts bias_shifts;
};

/// Makes any number of plans from one calibration. All arguments must outlive it.
class Planner {
 public:
  Planner(const Model& prepared, const Recipe& recipe, Calibration& calibration);

  [[nodiscard]] const GraphIndex& index() const { return index_; }
  [[nodiscard]] const Recipe& recipe() const { return *recipe_; }
  [[nodiscard]] Calibration& calibration() const { return *calibration_; }

  /// Calibrates, and returns the recipe's rules with what must be placed around. It warns of that.
  PlacementRules inspect();

  /// Adds statistics of the tensors that rewrites change.
  void add_rescaled(std::map<std::string, TensorStatistics> tensors);

  /// Places and encodes. Statistics that are missing are measured.
  Draft draft(const Ingredients& ingredients);

  /// Adds the lowerings that follow the Q/DQ nodes.
  void finish(Draft& draft);

 private:
  Statistics statistics_for(const Model& model, const Placement& placement, const Ingredients& ingredients);

  const Model* prepared_;
  GraphIndex index_;
  const Recipe* recipe_;
  Calibration* calibration_;
  std::map<std::string, TensorStatistics> rescaled_;
};

}  // namespace onnxquant
