#include "data/conform.h"

#include <cmath>

#include "base/error.h"
#include "base/formatting/text.h"
#include "model/graph/proto.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

std::optional<double> first_unusable(const Tensor& tensor, const std::string& name) {
  if (!is_floating(tensor.type()) || (tensor.type() == ElementType::float32 && all_finite(tensor))) return std::nullopt;
  const std::string lower = lower_case(name);
  const bool is_mask = lower.find("mask") != std::string::npos || lower.find("bias") != std::string::npos;
  for (const double value : to_doubles(tensor)) {
    if (!std::isfinite(value) && !(is_mask && value < 0)) return value;
  }
  return std::nullopt;
}

Tensor conform_tensor(const Tensor& given, const ValueInfo& input, Log& log) {
  if (!fits(given.shape(), input)) fail_on_shape(given.shape(), given.shape(), input);
  const ElementType wanted = input.type.element;
  if (given.type() == ElementType::uint8 && is_floating(wanted)) {
    log.warn("'{}' is uint8 in the data and {} in the model. It is converted as it is, with no scaling.", input.name,
             name_of(wanted));
  }
  const std::string sides =
      fmt::format("'{}' is {}, but the model takes {}", input.name, name_of(given.type()), name_of(wanted));
  Tensor tensor = with_context(sides, [&] { return convert(given, wanted); });
  if (const auto value = first_unusable(tensor, input.name))
    fail("'{}' holds {}. Repair that sample, or remove it.", input.name, std::isnan(*value) ? "NaN" : "infinity");
  return tensor;
}

}  // namespace

void require_tensor_inputs(std::span<const ValueInfo> inputs) {
  for (const ValueInfo& input : inputs) {
    if (input.type.element == ElementType::undefined) {
      fail(
          "the input '{}' is a sequence or a map, and samples can only hold tensors. The formats dynamic, int4, w8a32 "
          "and fp16 need none.",
          input.name);
    }
  }
}

void check_names(std::span<const std::string> names, std::span<const ValueInfo> inputs, Log& log) {
  const std::vector<std::string> wanted = names_of(inputs);
  for (const std::string& name : wanted) {
    if (std::ranges::find(names, name) != names.end()) continue;
    fail("has no '{}'. It holds {}, but the model takes {}.\nStore each array under its input's name.", name,
         quoted_list(names), quoted_list(wanted));
  }
  for (const std::string& name : names) {
    if (std::ranges::find(wanted, name) == wanted.end())
      log.warn("'{}' in the data is no input of the model, and is not used.", name);
  }
}

std::vector<ValueInfo> settle_optional_inputs(std::vector<ValueInfo> inputs,
                                              const std::function<bool(const std::string&)>& is_given) {
  std::erase_if(inputs, [&](const ValueInfo& input) { return is_optional(input) && !is_given(input.name); });
  for (ValueInfo& input : inputs) {
    if (is_optional(input)) input.type = optional_content(input);
  }
  return inputs;
}

bool fits(const Shape& shape, const ValueInfo& input) {
  const auto agrees = [](std::int64_t size, const Dim& dim) { return !dim.is_fixed() || dim.size == size; };
  return !input.type.shape || std::ranges::equal(shape, *input.type.shape, agrees);
}

void fail_on_shape(const Shape& stored, const Shape& sample, const ValueInfo& input) {
  const auto rotated_fits = [&](std::ptrdiff_t middle) {
    Shape other = sample;
    std::rotate(other.begin() + 1, other.begin() + middle, other.end());
    return fits(other, input);
  };
  std::string_view advice = "Store the samples in that shape, or change the model's with --input-shape.";
  Shape batched{1};
  batched.insert(batched.end(), sample.begin(), sample.end());
  if (fits(batched, input)) advice = "The data lacks the batch axis; add a first axis of size 1.";
  if (!sample.empty() && fits(Shape(sample.begin() + 1, sample.end()), input))
    advice = "The file seems to hold several samples. Name it with --data, and not its folder.";
  if (sample.size() == 4 && rotated_fits(3)) advice = "The data looks channels-last; transpose it.";
  if (sample.size() == 4 && rotated_fits(2) && !rotated_fits(3))
    advice = "The data looks channels-first; transpose it.";
  fail("'{}' has shape {}, but the model takes {}.\n{}", input.name, to_string(stored),
       to_string(input.type.shape.value_or(std::vector<Dim>{})), advice);
}

bool has_usable_values(const Tensor& tensor, const std::string& name) { return !first_unusable(tensor, name); }

Feed conform(const Feed& given, std::span<const ValueInfo> inputs, Log& log) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : given) names.push_back(name);
  check_names(names, inputs, log);
  Feed feed;
  for (const ValueInfo& input : inputs) feed[input.name] = conform_tensor(given.at(input.name), input, log);
  return feed;
}

}  // namespace onnxquant
