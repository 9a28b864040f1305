#pragma once

#include <string>

#include "model/tensor/tensor.h"

namespace onnxquant {

/// The bytes of an .npz file with an array under each name. Types that NumPy lacks are written as float32.
std::string npz_bytes(const Feed& feed);

}  // namespace onnxquant
