#pragma once

#include "evaluation/metrics/difference.h"
#include "evaluation/metrics/top1.h"
#include "quant/formats/format.h"
#include "runtime/statistics/statistics.h"

namespace onnxquant {

/// The results of `quantize compare`. The lists of tensors and weights are in execution order.
struct Comparison {
  struct Output {
    std::string name;
    Difference fused;           ///< The error with the runtime's fusions, which is how users run the model.
    Difference as_written;      ///< The error without fusions, on the subset of samples that `tensors` is measured on.
    Difference fused_on_those;  ///< The error with fusions on that same subset.
  };
  struct Activation {
    std::string name;
    std::string node;  ///< The node that writes it, or empty for a graph input.
    Difference error;
    std::optional<Range> range;  ///< The range that its quantizer spans.
    std::uint64_t clipped = 0;   ///< The number of the float model's values beyond that range.
    TensorStatistics seen;       ///< Its statistics in the float model, if it has a range.

    [[nodiscard]] double clipped_share() const {
      return seen.count == 0 ? 0 : static_cast<double>(clipped) / static_cast<double>(seen.count);
    }
  };
  struct Weight {
    std::string name;
    std::string node;
    Difference error;
  };
  /// A node whose result differs from that in the float model. All figures are SQNR values.
  struct Suspect {
    std::string name;
    std::string op_type;
    std::string tensor;  ///< Its result with the largest own error.
    std::vector<std::string> inputs;
    double own_db = 0;                   ///< The SQNR of that result, given exact inputs.
    double inherited_db = 0;             ///< The SQNR of its worst input in the quantized model.
    double effect_db = 0;                ///< The SQNR of the worst graph output if only this node is quantized.
    std::optional<double> fused_own_db;  ///< `own_db` with fusions. It is set only if they change the outputs.
  };
  struct Suggestion {
    std::vector<std::string> nodes;
    double before_db = 0;
    double after_db = 0;  ///< The estimated SQNR with `nodes` left in float.
  };

  std::size_t samples = 0;
  std::size_t tensor_samples = 0;
  /// The SQNR and the index of each sample, the worst first. A few samples often hold most of the error.
  std::vector<std::pair<double, std::size_t>> hardest;
  std::vector<Output> outputs;
  /// The error, if the runtime cannot load the model with its fusions. `fused` is then measured without them.
  std::string fused_failure;
  bool fusion_differs = false;
  bool may_saturate = false;
  std::optional<Top1> top1;
  /// The SQNR of the executor's final output, if it has one. The hardest samples and all effects then go by that.
  std::optional<double> final_db;
  bool goes_by_kl = false;  ///< Whether those figures are the `db_of_kl` of a language model's divergence.
  std::vector<Activation> tensors;
  std::vector<Weight> weights;
  std::vector<Suspect> nodes;  ///< The most harmful node comes first.
  Suggestion suggestion;
};

}  // namespace onnxquant
