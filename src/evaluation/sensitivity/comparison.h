#pragma once

#include "evaluation/metrics/difference.h"
#include "evaluation/metrics/top1.h"
#include "quant/formats/format.h"
#include "runtime/statistics/statistics.h"

namespace onnxquant {

/// What `quantize compare` finds. Each list but `nodes` is in running order.
struct Comparison {
  struct Output {
    std::string name;
    Difference fused;       ///< As users run the model.
    Difference as_written;  ///< Without the runtime's fusions, on the samples of `tensors`.
    Difference fused_on_those;
  };
  struct Activation {
    std::string name;
    std::string node;  ///< Empty for an input.
    Difference error;
    std::optional<Range> range;  ///< What its quantizer spans.
    std::uint64_t clipped = 0;   ///< The float model's values beyond that range.
    TensorStatistics seen;       ///< In the float model, where there is a range.

    [[nodiscard]] double clipped_share() const {
      return seen.count == 0 ? 0 : static_cast<double>(clipped) / static_cast<double>(seen.count);
    }
  };
  struct Weight {
    std::string name;
    std::string node;
    Difference error;
  };
  /// A node that computes something else than in the float model. All figures are signal-to-noise ratios.
  struct Suspect {
    std::string name;
    std::string op_type;
    std::string tensor;  ///< Its result with the largest own error.
    std::vector<std::string> inputs;
    double own_db = 0;                   ///< Of that result, given exact inputs.
    double inherited_db = 0;             ///< Of its worst input in the quantized model.
    double effect_db = 0;                ///< Of the worst output, where this node alone is quantized.
    std::optional<double> fused_own_db;  ///< Where fusions change the outputs.
  };
  struct Suggestion {
    std::vector<std::string> nodes;
    double before_db = 0;
    double after_db = 0;  ///< Estimated.
  };

  std::size_t samples = 0;
  std::size_t tensor_samples = 0;
  /// The closeness and the index of the samples that suffer most, the worst first. A few often hold most of the error.
  std::vector<std::pair<double, std::size_t>> hardest;
  std::vector<Output> outputs;
  /// Why the runtime cannot run the model with its fusions; `fused` then repeats `as_written`.
  std::string fused_failure;
  bool fusion_differs = false;
  bool may_saturate = false;
  std::optional<Top1> top1;
  std::vector<Activation> tensors;
  std::vector<Weight> weights;
  std::vector<Suspect> nodes;  ///< The most harmful first.
  Suggestion suggestion;
};

}  // namespace onnxquant
