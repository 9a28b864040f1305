#pragma once

#include "model/graph/model.h"
#include "quant/formats/format.h"

// Without VNNI, x86 kernels multiply two neighbouring input channels at once, and add the two products in int16. With
// activations up to 255, that saturates only if the two weights add up to more than 128. Weights of 7 bits never do.
// But the two largest weights of a channel are rarely neighbours, so limiting the pairs alone keeps most of the 8th
// bit.

namespace onnxquant {

inline constexpr std::int32_t largest_pair_sum = 128;

/// Returns the axis along which kernels pair the weights of a Conv or a matrix multiplication. It is empty if that
/// depends on the kernel, as with a filter that has an odd number of input channels.
std::optional<std::size_t> paired_axis(const Node& node, const Tensor& weight);

/// Returns ranges that also span the sums of the pairs along `paired`: one for each index of `axis`, or one in all.
std::vector<Range> ranges_with_pairs(const Tensor& weight, std::optional<std::size_t> axis, std::size_t paired);

/// Whether int8 weights can saturate such a kernel. Without an axis, any two of them may be a pair.
bool can_saturate(const Tensor& weight, std::optional<std::size_t> paired);

}  // namespace onnxquant
