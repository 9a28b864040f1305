#pragma once

#include "model/graph/index.h"
#include "quant/placement/placement.h"
#include "quant/placement/rules.h"
#include "runtime/statistics/statistics.h"

namespace onnxquant {

/// Holds a placement against what calibration saw. `index` and `placement` must outlive it.
class Inspection {
 public:
  Inspection(const GraphIndex& index, const Placement& placement);

  /// What must be measured: the placement's observed tensors, and those that show its faults.
  [[nodiscard]] std::vector<std::string> tensors() const;

  void add_findings(const Statistics& statistics, Findings& findings) const;

 private:
  /// Parts that lie side by side in `whole`, and so share a scale in each of `carriers`.
  struct Mixture {
    std::string whole;
    std::vector<std::string> parts;
    std::vector<std::string> carriers;
  };

  void add_mixture(const Node& node, const SiteMap& sites);

  const GraphIndex* index_;
  const Placement* placement_;
  std::vector<Mixture> mixtures_;
  std::vector<std::pair<std::string, std::string>> nested_results_;  // A node in a subgraph, and its output.
  std::vector<std::pair<std::string, double>> divisors_;             // With the steps of their formats.
};

}  // namespace onnxquant
