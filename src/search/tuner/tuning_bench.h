#pragma once

#include "base/deadline.h"
#include "quant/plan/build_plan.h"
#include "search/tuner/clocks.h"

namespace onnxquant {

/// Returns the format of a leaf whose treatment is `usual`. For a float16 recipe, it says only that weights have 16
/// bits.
NodeFormat usual_format(const Recipe& recipe);

/// Measures the search's candidates as real models, each made by `build_plan` and `emit`.
class TuningBench : public Bench {
 public:
  /// All of these must outlive the bench.
  struct Parts {
    const PlanInputs* untuned;
    const RegionMap* map;
    const Evaluator* searching;
    const Evaluator* confirming;
    Clock* clock;
    const Executor* executor;
  };

  TuningBench(Parts parts, Deadline deadline) : parts_(parts), deadline_(deadline) {}

  Measurement measure(const Assignment& assignment, bool timed) override;
  Quality confirm(const Assignment& assignment) override;
  std::vector<Timing> race(std::span<const Assignment> finalists) override;
  double time_spent() override { return deadline_.share_spent(); }

  /// Returns an assignment's plan inputs. Only the untuned one keeps the bias shifts, which were measured for it.
  [[nodiscard]] PlanInputs inputs_of(const Assignment& assignment) const;
  [[nodiscard]] Model model_of(const PlanInputs& inputs) const;
  [[nodiscard]] Quality assess(const Evaluator& evaluator, const Model& model) const;

 private:
  Parts parts_;
  Deadline deadline_;
};

}  // namespace onnxquant
