#pragma once

#include "quant/algorithms/layer_inputs.h"
#include "quant/plan/corrections.h"

namespace onnxquant {

// GPTQ (Frantar et al., 2023): weights are rounded one input at a time, and those not yet rounded make up for the
// error, as far as the inputs are correlated. Each weight's range is first narrowed to the least error, with each
// input counting by its power.

/// `input_factors` are those of a rescaling since the inputs were gathered. Empty where the inputs were all zero.
std::optional<RoundedWeight> round_by_gptq(const Filters& filters, const Quantizer& quantizer,
                                           const LayerInputs& inputs, std::vector<float> input_factors,
                                           float smallest_scale);

// Takes GPTQ through a whole model in bounded memory.

/// Layers whose inputs fit into memory together.
class GptqGroup {
 public:
  /// Splits the layers that `placement` gives weights of up to 8 bits. Inputs are kept of `samples` alone.
  static std::vector<GptqGroup> of(const GraphIndex& index, const Placement& placement, const Samples& samples,
                                   std::size_t budget_bytes);

  /// For a run of the model before any rescaling. The group must outlive it.
  Observer observer();

  /// Rounds the weights that `plan` quantizes, and frees the inputs. `index` is of the rescaled model.
  RoundedWeights round(const GraphIndex& index, const Plan& plan, const Executor& executor);

 private:
  struct Layer {
    std::string node;
    std::string input;
    std::unique_ptr<LayerInputs> inputs;
  };

  std::vector<std::size_t> samples_;
  std::vector<Layer> layers_;
};

}  // namespace onnxquant
