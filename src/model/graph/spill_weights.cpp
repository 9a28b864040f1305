#include "model/graph/spill_weights.h"

#include "base/os/spill_file.h"
#include "model/tensor/convert.h"

namespace onnxquant {

void spill_large_weights(Model& model) {
  constexpr std::uint64_t large_bytes = std::uint64_t{200} << 20U;
  if (weight_bytes(model) <= large_bytes || !SpillFile::is_possible()) return;
  SpillFile spill;
  for (Initializer& stored : model.graph.initializers) {
    if (stored.tensor.rank() > 1 && !stored.tensor.data().is_mapped()) stored.tensor = spilled(stored.tensor, spill);
  }
}

}  // namespace onnxquant
