#pragma once

#include "base/log.h"
#include "model/graph/model.h"

// Checks data against the inputs of a model. Errors show both what the data has and what the model takes.
namespace onnxquant {

/// Fails on an input that is a sequence or a map.
void require_tensor_inputs(std::span<const ValueInfo> inputs);

/// Fails unless each input's name is among `names`, and warns about names that belong to no input.
void check_names(std::span<const std::string> names, std::span<const ValueInfo> inputs, Log& log);

/// Makes each optional input a plain one if `is_given` says so, and leaves it out otherwise.
std::vector<ValueInfo> settle_optional_inputs(std::vector<ValueInfo> inputs,
                                              const std::function<bool(const std::string&)>& is_given);

bool fits(const Shape& shape, const ValueInfo& input);

/// Reports a shape mismatch. `stored` is the shape of the user's array, and `sample` that of one sample cut from it.
[[noreturn]] void fail_on_shape(const Shape& stored, const Shape& sample, const ValueInfo& input);

/// Whether `conform` accepts an input's values.
bool has_usable_values(const Tensor& tensor, const std::string& name);

/// Picks the model's inputs from `given`, and converts their types. Fails on NaN and infinity, except -inf in a mask.
Feed conform(const Feed& given, std::span<const ValueInfo> inputs, Log& log);

}  // namespace onnxquant
