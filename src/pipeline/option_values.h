#pragma once

#include <fmt/ranges.h>

#include <cmath>
#include <concepts>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/job.h"
#include "support/error.h"
#include "support/text.h"

// Between the text of an option and its value. A failure says what the text should have been.

namespace onnxquant {

/// Each value with its name. Further entries for a value are other spellings.
template <typename Enum>
using Names = std::vector<std::pair<std::string_view, Enum>>;

inline Names<Precision> names(Precision /*type*/) {
  using enum Precision;
  return {{"int8", int8},       {"w8a8", int8}, {"int16", int16}, {"w16a16", int16}, {"w8a16", w8a16},
          {"w16a8", w16a8},     {"w4a8", w4a8}, {"int4", int4},   {"w4a32", int4},   {"w4a16", w4a16},
          {"dynamic", dynamic}, {"fp8", fp8},   {"fp16", fp16}};
}

inline Names<IntegerType> names(IntegerType /*type*/) {
  using enum IntegerType;
  return {{"uint8", uint8}, {"int8", int8}, {"uint16", uint16}, {"int16", int16}, {"uint4", uint4}, {"int4", int4}};
}

inline Names<Target> names(Target /*type*/) {
  return {{"cpu", Target::cpu}, {"tensorrt", Target::tensorrt}, {"qnn", Target::qnn}};
}

inline Names<Fp8Form> names(Fp8Form /*type*/) { return {{"qdq", Fp8Form::qdq}, {"gemm", Fp8Form::gemm}}; }

inline Names<Fp16Form> names(Fp16Form /*type*/) {
  return {{"compute", Fp16Form::compute}, {"storage", Fp16Form::storage}};
}

inline Names<Method> names(Method /*type*/) {
  using enum Method;
  return {{"minmax", minmax}, {"entropy", entropy}, {"percentile", percentile}, {"mse", mse}};
}

inline Names<Rounding> names(Rounding /*type*/) { return {{"nearest", Rounding::nearest}, {"gptq", Rounding::gptq}}; }

inline Names<PrintFormat> names(PrintFormat /*type*/) {
  using enum PrintFormat;
  return {{"summary", summary}, {"nodes", nodes}, {"raw", raw}, {"json", json}};
}

inline Names<PlotKind> names(PlotKind /*type*/) {
  return {{"profile_op", PlotKind::profile_op}, {"profile_node", PlotKind::profile_node}};
}

inline Names<Resize> names(Resize /*type*/) {
  return {{"stretch", Resize::stretch}, {"crop", Resize::crop}, {"letterbox", Resize::letterbox}};
}

inline Names<Provider> names(Provider /*type*/) { return {{"cpu", Provider::cpu}, {"cuda", Provider::cuda}}; }

inline Names<Shell> names(Shell /*type*/) {
  return {{"bash", Shell::bash}, {"zsh", Shell::zsh}, {"fish", Shell::fish}};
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

template <Named Enum>
void parse_value(const std::string& text, Enum& value) {
  for (const auto& [name, named] : names(Enum{})) {
    if (name == lower_case(trim(text))) {
      value = named;
      return;
    }
  }
  const bool wants_float8 = std::same_as<Enum, IntegerType> && lower_case(text).starts_with("float8");
  reject("'{}' is not one of {}.{}", text, fmt::join(all_names<Enum>(), ", "),
         wants_float8 ? " For float8, use --precision fp8." : "");
}

inline void parse_value(const std::string& text, bool& value) {
  const std::string word = lower_case(trim(text));
  if (word != "true" && word != "false") reject("'{}' is neither true nor false.", text);
  value = word == "true";
}

template <std::unsigned_integral Count>
void parse_value(const std::string& text, Count& value) {
  const auto number = parse_number<Count>(text);
  if (!number) reject("'{}' is not a whole number from 0 up.", text);
  value = *number;
}

inline void parse_value(const std::string& text, double& value) {
  // A scale is often thought of as 1/255.
  const std::vector<std::string> parts = split(text, '/');
  auto number = parts.size() <= 2 ? parse_number<double>(parts.front()) : std::nullopt;
  if (number && parts.size() == 2) number = *number / parse_number<double>(parts.back()).value_or(0);
  if (!number || !std::isfinite(*number)) reject("'{}' is not a number.", text);
  value = *number;
}

// An unset shell variable must not turn `--data "$SAMPLES"` into random calibration.
template <typename Text>
  requires std::same_as<Text, std::string> || std::same_as<Text, std::filesystem::path>
void parse_value(const std::string& text, Text& value) {
  if (text.empty()) reject("it is empty.");
  value = text;
}

template <typename Value>
void parse_value(const std::string& text, std::optional<Value>& value) {
  parse_value(text, value.emplace());
}

/// The last of several texts counts.
template <typename Value>
void parse_values(std::span<const std::string> texts, Value& value) {
  for (const std::string& text : texts) parse_value(text, value);
}

template <typename Value>
void parse_values(std::span<const std::string> texts, std::vector<Value>& values) {
  values.clear();
  for (const std::string& text : texts) parse_value(text, values.emplace_back());
}

}  // namespace onnxquant
