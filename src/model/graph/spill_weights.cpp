#include "model/graph/spill_weights.h"

#include "base/os/spill_file.h"
#include "model/tensor/convert.h"

namespace onnxquant {

void spill_large_weights(Model& model) {
  constexpr std::uint64_t large_bytes = std::uint64_t{200} << 20U;
  const std::uint64_t bytes = weight_bytes(model);
  // Other stages cannot do without the temporary folder, so most of its room is left to them.
  if (bytes <= large_bytes || !SpillFile::is_possible() || SpillFile::room() / 4 < bytes) return;
  SpillFile spill;
  for (Initializer& stored : model.graph.initializers) {
    if (stored.tensor.rank() > 1 && !stored.tensor.data().is_mapped()) stored.tensor = spilled(stored.tensor, spill);
  }
}

}  // namespace onnxquant
