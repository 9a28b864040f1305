#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// Returns the form of a result for another runtime in which an unoptimized session on this CPU adds no faults of its
/// own. It is never saved.
Model as_written(Model model);

}  // namespace onnxquant
