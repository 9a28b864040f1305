#pragma once

#include <optional>
#include <span>
#include <vector>

#include "quant/format.h"
#include "tensor/tensor.h"

// For float32 tensors of finite values. With an axis there is an entry for each index along it; without, just one.
namespace onnxquant {

/// Each range includes zero.
std::vector<Range> value_ranges(const Tensor& tensor, std::optional<std::size_t> axis);

/// The codes that QuantizeLinear gives, held within the format's bounds.
Tensor quantize_tensor(const Tensor& tensor, const Format& format, std::span<const Encoding> encodings,
                       std::optional<std::size_t> axis);

}  // namespace onnxquant
