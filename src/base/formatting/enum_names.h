#pragma once

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/formatting/text.h"
#include "onnxquant/options.h"

namespace onnxquant {

/// Pairs each value of an enum with the name that users type. Later entries for the same value are alternative
/// spellings. To give an enum its names, add an overload of `names`.
template <typename Enum>
using EnumNames = std::vector<std::pair<std::string_view, Enum>>;

inline EnumNames<Precision> names(Precision /*type*/) {
  using enum Precision;
  return {{"int8", int8},   {"w8a8", int8},       {"int16", int16}, {"w16a16", int16}, {"w8a16", w8a16},
          {"w16a8", w16a8}, {"w4a8", w4a8},       {"int4", int4},   {"w4a32", int4},   {"w4a16", w4a16},
          {"w8a32", w8a32}, {"dynamic", dynamic}, {"fp8", fp8},     {"fp16", fp16}};
}

inline EnumNames<IntegerType> names(IntegerType /*type*/) {
  using enum IntegerType;
  return {{"uint8", uint8}, {"int8", int8}, {"uint16", uint16}, {"int16", int16}, {"uint4", uint4}, {"int4", int4}};
}

inline EnumNames<Method> names(Method /*type*/) {
  using enum Method;
  return {{"minmax", minmax}, {"entropy", entropy}, {"percentile", percentile}, {"mse", mse}};
}

inline EnumNames<Resize> names(Resize /*type*/) {
  return {{"stretch", Resize::stretch}, {"crop", Resize::crop}, {"letterbox", Resize::letterbox}};
}

inline EnumNames<Fp16Form> names(Fp16Form /*type*/) {
  return {{"compute", Fp16Form::compute}, {"storage", Fp16Form::storage}};
}
inline EnumNames<Fp8Form> names(Fp8Form /*type*/) { return {{"qdq", Fp8Form::qdq}, {"gemm", Fp8Form::gemm}}; }
inline EnumNames<WeightForm> names(WeightForm /*type*/) {
  return {{"qdq", WeightForm::qdq}, {"nbits", WeightForm::nbits}};
}
inline EnumNames<KvCache> names(KvCache /*type*/) { return {{"int8", KvCache::int8}}; }
inline EnumNames<Rounding> names(Rounding /*type*/) {
  return {{"nearest", Rounding::nearest}, {"gptq", Rounding::gptq}};
}
inline EnumNames<Provider> names(Provider /*type*/) {
  return {{"cpu", Provider::cpu}, {"cuda", Provider::cuda},         {"tensorrt", Provider::tensorrt},
          {"qnn", Provider::qnn}, {"openvino", Provider::openvino}, {"webgpu", Provider::webgpu}};
}

template <typename Enum>
concept Named = requires(Enum value) { names(value); };

template <Named Enum>
std::string_view name_of(Enum value) {
  for (const auto& [name, named] : names(value)) {
    if (named == value) return name;
  }
  reject("the number {} stands for no value of its option.", static_cast<int>(value));
}

template <Named Enum>
std::vector<std::string_view> all_names() {
  std::vector<std::string_view> all;
  for (const auto& [name, named] : names(Enum{})) all.push_back(name);
  return all;
}

/// Parses an enum value, ignoring letter case and surrounding whitespace. An unknown name is a usage error.
template <Named Enum>
Enum value_named(std::string_view text, std::string_view advice = "") {
  for (const auto& [name, named] : names(Enum{})) {
    if (name == lower_case(trim(text))) return named;
  }
  reject("'{}' is not one of {}.{}", text, fmt::join(all_names<Enum>(), ", "), advice);
}

}  // namespace onnxquant
