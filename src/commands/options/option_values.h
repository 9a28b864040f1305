#pragma once

#include <concepts>

#include "commands/options/arguments.h"

// These functions parse the text of an option into its value. An error says what the text should have been.

namespace onnxquant {

inline EnumNames<PrintFormat> names(PrintFormat /*type*/) {
  using enum PrintFormat;
  return {{"summary", summary}, {"nodes", nodes}, {"raw", raw}, {"json", json}};
}

inline EnumNames<PlotKind> names(PlotKind /*type*/) {
  return {{"profile_op", PlotKind::profile_op}, {"profile_node", PlotKind::profile_node}};
}

inline EnumNames<Shell> names(Shell /*type*/) {
  return {{"bash", Shell::bash}, {"zsh", Shell::zsh}, {"fish", Shell::fish}};
}

template <Named Enum>
void parse_value(const std::string& text, Enum& value) {
  const bool wants_float8 = std::same_as<Enum, IntegerType> && lower_case(text).starts_with("float8");
  value = value_named<Enum>(text, wants_float8 ? " For float8, use --precision fp8." : "");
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
  // Fractions are accepted, since a scale is often thought of as 1/255.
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

/// If an option that takes one value is given several times, the last one wins.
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
