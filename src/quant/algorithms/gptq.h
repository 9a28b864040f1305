#pragma once

#include <future>

#include "quant/algorithms/layer_inputs.h"
#include "quant/plan/corrections.h"

namespace onnxquant {

// GPTQ (Frantar et al., 2023) rounds the weights of one input at a time, and adjusts those not yet rounded to make up
// for the error, as far as the inputs are correlated. Each weight's range is first narrowed to minimize the rounding
// error, in which each input is weighted by its mean square.

/// `input_factors` give any rescaling since `inputs` were gathered. Returns nothing if the inputs were all zero.
std::optional<RoundedWeight> round_by_gptq(const Filters& filters, const Quantizer& quantizer,
                                           const LayerInputs& inputs, std::vector<float> input_factors,
                                           float smallest_scale);

/// The layers that GPTQ rounds, with their inputs. One pass over the samples gathers those of all. Beyond
/// `memory_bytes`, they wait on disk, and each thread loads one layer's at a time.
class GptqLayers {
 public:
  /// Takes the layers that `placement` gives integer weights of up to 8 bits. They keep inputs from `samples` only.
  GptqLayers(const GraphIndex& index, const Placement& placement, const Samples& samples, std::size_t memory_bytes);

  /// Returns an observer that gathers the layers' inputs from the model before rescaling. This must outlive it.
  Observer observer();

  /// Rounds the weights that `plan` quantizes, and frees the inputs. `index` must describe the rescaled model.
  RoundedWeights round(const GraphIndex& index, const Plan& plan, const Executor& executor);

 private:
  struct Layer {
    std::string node;
    std::string input;
    std::unique_ptr<LayerInputs> inputs;
  };

  std::vector<std::size_t> samples_;
  std::vector<Layer> layers_;
  std::shared_ptr<SpillFile> spill_;
  std::future<void> closing_spill_;
};

}  // namespace onnxquant
