#include <Eigen/Core>

#include <algorithm>
#include <bit>

#include "model/tensor/convert.h"

namespace onnxquant {

Tensor to_float16(const Tensor& tensor) {
  std::vector<std::uint16_t> bits(tensor.size());
  std::ranges::transform(tensor.values<float>(), bits.begin(),
                         [](float value) { return Eigen::numext::bit_cast<std::uint16_t>(Eigen::half(value)); });
  return {ElementType::float16, tensor.shape(), Buffer::own(std::move(bits))};
}

void read_floats(const Tensor& tensor, std::size_t first, std::span<float> target) {
  if (!is_half(tensor.type())) {
    std::ranges::copy(tensor.values<float>().subspan(first, target.size()), target.begin());
    return;
  }
  const std::span bits(reinterpret_cast<const std::uint16_t*>(tensor.data().bytes().data()) + first, target.size());
  if (tensor.type() == ElementType::bfloat16) {
    std::ranges::transform(bits, target.begin(), [](std::uint32_t high) { return std::bit_cast<float>(high << 16U); });
    return;
  }
  // The exponent and the fraction are moved into place without branches, so that the loop vectorizes.
  std::ranges::transform(bits, target.begin(), [](std::uint32_t half) {
    const std::uint32_t exponent = half & 0x7C00U;
    const std::uint32_t normal = ((half & 0x7FFFU) << 13U) + (112U << 23U);
    const auto subnormal =
        std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(half & 0x3FFU)) * 0x1p-24F);
    const std::uint32_t is_subnormal = 0U - static_cast<std::uint32_t>(exponent == 0);
    const std::uint32_t not_finite = (0U - static_cast<std::uint32_t>(exponent == 0x7C00U)) & 0x7F800000U;
    return std::bit_cast<float>((subnormal & is_subnormal) | (normal & ~is_subnormal) | not_finite |
                                ((half & 0x8000U) << 16U));
  });
}

Tensor widened(const Tensor& tensor) {
  if (!is_half(tensor.type())) return tensor;
  std::vector<float> values(tensor.size());
  read_floats(tensor, 0, values);
  return Tensor::of(tensor.shape(), std::move(values));
}

}  // namespace onnxquant
