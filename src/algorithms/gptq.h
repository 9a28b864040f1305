#pragma once

#include <memory>

#include "passes/rescale_channels.h"
#include "quant/placement.h"
#include "statistics/layer_inputs.h"

namespace onnxquant {

// GPTQ (Frantar et al., 2023): weights are rounded one input at a time, and those not yet rounded make up for the
// error, as far as the inputs are correlated. Each weight's range is first narrowed to the least error, with each
// input counting by its power.

/// How one weight is rounded.
struct RoundedWeight {
  Format format;
  std::vector<Encoding> encodings;
  Tensor nudges;
};

/// By node.
using RoundedWeights = std::map<std::string, RoundedWeight>;

/// Layers whose inputs fit into memory together.
class GptqGroup {
 public:
  /// Splits the layers that `placement` gives weights of up to 8 bits. Inputs are kept of `samples` alone.
  static std::vector<GptqGroup> of(const GraphIndex& index, const Placement& placement, const Samples& samples,
                                   std::size_t budget_bytes);

  /// For a run of the model before any rescaling. The group must outlive it.
  Watcher watcher();

  /// Rounds the weights that `plan` quantizes, and frees the inputs. `index` is of the rescaled model.
  RoundedWeights round(const GraphIndex& index, const Plan& plan, float smallest_range, const Runner& runner);

 private:
  struct Layer {
    std::string node;
    std::string input;
    std::unique_ptr<LayerInputs> inputs;
  };

  std::vector<std::size_t> samples_;
  std::vector<Layer> layers_;
};

/// Puts the roundings into the quantizers that have their format.
void apply_roundings(const RoundedWeights& roundings, Plan& plan);

}  // namespace onnxquant
