#pragma once

#include <nlohmann/json.hpp>

#include "pipeline/option_table.h"
#include "pipeline/option_values.h"

// Ties options to the members of `Job`. For use by the option table alone.

namespace onnxquant {

template <typename Value>
nlohmann::ordered_json value_json(const Value& value) {
  if constexpr (Named<Value>) {
    return name_of(value);
  } else if constexpr (std::same_as<Value, std::filesystem::path> || std::same_as<Value, std::string>) {
    return value.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(std::string(value));
  } else if constexpr (requires { value.has_value(); }) {
    return value ? value_json(*value) : nlohmann::ordered_json();
  } else if constexpr (std::ranges::range<Value>) {
    auto list = nlohmann::ordered_json::array();
    for (const auto& item : value) list.push_back(value_json(item));
    return list;
  } else {
    return value;
  }
}

template <typename Value, typename Owner>
Option::Field field(Value Owner::* member) {
  Option::Field tied{.set = [=](Job& job, std::span<const std::string> texts) { parse_values(texts, job.*member); },
                     .get = [=](const Job& job) { return value_json(job.*member); }};
  if constexpr (std::same_as<Value, std::filesystem::path>) {
    tied.paths = [=](const Job& job) { return std::vector<Value>((job.*member).empty() ? 0 : 1, job.*member); };
  } else if constexpr (std::same_as<Value, std::vector<std::filesystem::path>>) {
    tied.paths = [=](const Job& job) { return job.*member; };
  } else if constexpr (Named<Value>) {
    tied.choices = all_names<Value>();
  } else if constexpr (requires { requires Named<typename Value::value_type>; }) {
    tied.choices = all_names<typename Value::value_type>();
  }
  return tied;
}

/// A number from `lowest` to `highest`.
template <typename Number, typename Owner>
Option::Field bounded(std::optional<Number> Owner::* member, std::type_identity_t<Number> lowest,
                      std::type_identity_t<Number> highest) {
  Option::Field tied = field(member);
  tied.check = [=](const Job& job) {
    const std::optional<Number>& value = job.*member;
    if (value && (*value < lowest || *value > highest || std::isnan(*value))) {
      reject("{} is not from {} to {}.", *value, lowest, highest);
    }
  };
  return tied;
}

/// One number for all channels, or one for each of three.
inline Option::Field for_channels(std::vector<double> Options::* member, bool divides) {
  Option::Field tied = field(member);
  tied.check = [=](const Job& job) {
    const std::vector<double>& values = job.*member;
    if (values.size() == 2 || values.size() > 3) reject("give one number, or three.");
    for (const double value : values) {
      if (!std::isfinite(value) || (divides && value == 0)) reject("pixels cannot be normalized with {}.", value);
    }
  };
  return tied;
}

/// Texts that `parse` must accept.
template <typename Parse>
Option::Field parsed_by(std::vector<std::string> Options::* member, Parse parse) {
  Option::Field tied = field(member);
  tied.check = [=](const Job& job) {
    for (const std::string& text : job.*member) parse(text);
  };
  return tied;
}

/// An option that also changes others, so that it beats what a lower level said of them.
inline Option::Field followed_by(Option::Field tied, void (*then)(Job&)) {
  tied.set = [set = std::move(tied.set), then](Job& job, std::span<const std::string> texts) {
    set(job, texts);
    then(job);
  };
  return tied;
}

/// A toggle with no member of its own.
inline Option::Field shorthand(void (*set)(Job&, bool)) {
  return {.set = [=](Job& job, std::span<const std::string> texts) {
    bool value = false;
    parse_values(texts, value);
    set(job, value);
  }};
}

}  // namespace onnxquant
