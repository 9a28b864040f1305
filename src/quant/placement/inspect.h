#pragma once

#include "model/graph/index.h"
#include "quant/placement/placement.h"
#include "quant/placement/rules.h"
#include "runtime/statistics/statistics.h"

namespace onnxquant {

/// Checks a placement against the calibration statistics. `index` and `placement` must outlive it.
class Inspection {
 public:
  Inspection(const GraphIndex& index, const Placement& placement);

  /// Returns the tensors to measure: those that the placement observes, and those that can reveal its faults.
  [[nodiscard]] std::vector<std::string> tensors() const;

  void add_findings(const Statistics& statistics, Findings& findings) const;

 private:
  /// A tensor `whole` that is joined from `parts` or split into them. They share a scale in each of `carriers`.
  struct Mixture {
    std::string whole;
    std::vector<std::string> parts;
    std::vector<std::string> carriers;
  };

  void add_mixture(const Node& node, const SiteMap& sites);

  const GraphIndex* index_;
  const Placement* placement_;
  std::vector<Mixture> mixtures_;
  std::vector<std::pair<std::string, std::string>> nested_results_;  // Each node in a subgraph, with its output.
  std::vector<std::pair<std::string, double>> divisors_;  // Each quantized divisor, with its format's number of steps.
};

}  // namespace onnxquant
