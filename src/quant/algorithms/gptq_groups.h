#pragma once

#include <memory>

#include "quant/algorithms/layer_inputs.h"
#include "quant/plan/corrections.h"
#include "runtime/executor.h"

// Takes GPTQ through a whole model in bounded memory.
namespace onnxquant {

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
