#pragma once

#include "quant/blocks/select_matrices.h"
#include "search/sets/set_driver.h"

namespace onnxquant {

/// Describes the decoder of a set as far as `select_matrices` needs it.
Decoder decoder_of_steps(const Signature& signature);

/// Quantizes the matrices of a set's decoders in blocks. One that several graphs hold is rounded once, so that all of
/// them get the same values.
class SharedMatrices {
 public:
  /// `model` comes from `prepare_for_blocks`. A matrix that is new is fitted to its inputs in the driver's answers. A
  /// graph for later steps cannot read those, so it should come last. `driver` may be null if the recipe needs no
  /// samples.
  Plan plan(const Model& model, GraphRole role, const BlockRecipe& recipe, SetDriver* driver, const Executor& executor);

 private:
  SpillFile spill_;
  std::map<std::string, BlockWeight> rounded_;  // The keys stand for the float values and the format.
};

}  // namespace onnxquant
