#include <Eigen/Core>

#include <algorithm>

#include "model/tensor/convert.h"

namespace onnxquant {

Tensor to_float16(const Tensor& tensor) {
  std::vector<std::uint16_t> bits(tensor.size());
  std::ranges::transform(tensor.values<float>(), bits.begin(),
                         [](float value) { return Eigen::numext::bit_cast<std::uint16_t>(Eigen::half(value)); });
  return {ElementType::float16, tensor.shape(), Buffer::own(std::move(bits))};
}

}  // namespace onnxquant
