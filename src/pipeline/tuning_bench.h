#pragma once

#include <chrono>

#include "pipeline/planner.h"
#include "tuning/assessor.h"
#include "tuning/clocks.h"

namespace onnxquant {

/// Answers the search's questions with real models, each made by the ordinary placement and emission.
class TuningBench : public Bench {
 public:
  /// All must outlive the bench.
  struct Parts {
    Planner* planner;
    const RegionMap* map;
    const Ingredients* untuned;
    const Assessor* searching;
    const Assessor* confirming;
    Clock* clock;
  };

  TuningBench(Parts parts, std::chrono::steady_clock::time_point start, std::optional<double> limit_seconds)
      : parts_(parts), start_(start), limit_seconds_(limit_seconds) {}

  Measurement measure(const Assignment& assignment, bool timed) override;
  Quality confirm(const Assignment& assignment) override;
  std::vector<Timing> race(std::span<const Assignment> finalists) override;
  double time_spent() override;

  /// Bias shifts hold only for the placement that they were measured with.
  [[nodiscard]] Ingredients ingredients_of(const Assignment& assignment) const;

  [[nodiscard]] Quality assess(const Assessor& assessor, const Ingredients& ingredients) const;

 private:
  [[nodiscard]] Model model_of(const Ingredients& ingredients) const;
  [[nodiscard]] Quality assess(const Assessor& assessor, const Model& model) const;

  Parts parts_;
  std::chrono::steady_clock::time_point start_;
  std::optional<double> limit_seconds_;
};

}  // namespace onnxquant
