#pragma once

#include "base/random.h"
#include "data/images/image.h"

namespace onnxquant {

/// A picture of shapes that hide each other, with sizes from a power law. That gives it the edges, flat areas and
/// spectrum of a photograph at every scale, which noise lacks.
Image dead_leaves(Random& random);

}  // namespace onnxquant
