#pragma once

#include "base/log.h"
#include "model/graph/model.h"

// Holds data against the inputs of a model. Errors show both sides.
namespace onnxquant {

/// Fails on an input that is a sequence, a map or an optional.
void require_tensor_inputs(std::span<const ValueInfo> inputs);

std::vector<std::string> names_of(std::span<const ValueInfo> inputs);

/// Fails unless each input is among `names`, and warns of other names.
void check_names(std::span<const std::string> names, std::span<const ValueInfo> inputs, Log& log);

bool fits(const Shape& shape, const ValueInfo& input);

/// `stored` is the array's shape as the user knows it, and `sample` that of one sample cut from it.
[[noreturn]] void fail_on_shape(const Shape& stored, const Shape& sample, const ValueInfo& input);

/// The tensors of `given` that the model takes, in its types. NaN and infinity are errors, but for -inf in a mask.
Feed conform(const Feed& given, std::span<const ValueInfo> inputs, Log& log);

}  // namespace onnxquant
