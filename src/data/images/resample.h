#pragma once

#include "data/images/image.h"

namespace onnxquant {

/// With Pillow's numbers, which configs hold.
enum class Filter { nearest, lanczos, bilinear, bicubic, box };

/// As Pillow resizes: the filter widens when shrinking, rows go first, and each pass rounds to bytes.
Image resample(Image image, Size size, Filter filter);

}  // namespace onnxquant
