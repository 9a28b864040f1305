#pragma once

#include "commands/options/option_table.h"
#include "commands/options/option_values.h"

// These functions bind options to the members of `Arguments`. Only the option table may use them.

namespace onnxquant {

template <typename Value>
Json value_json(const Value& value) {
  if constexpr (Named<Value>) {
    return name_of(value);
  } else if constexpr (std::same_as<Value, std::filesystem::path> || std::same_as<Value, std::string>) {
    return value.empty() ? Json() : Json(std::string(value));
  } else if constexpr (requires { value.has_value(); }) {
    return value ? value_json(*value) : Json();
  } else if constexpr (std::ranges::range<Value>) {
    auto list = Json::array();
    for (const auto& item : value) list.push_back(value_json(item));
    return list;
  } else {
    return value;
  }
}

template <typename Value, typename Owner>
Option::Field field(Value Owner::* member) {
  Option::Field tied{
      .set = [=](Arguments& arguments,
                 std::span<const std::string> texts) { parse_values(texts, part_of<Owner>(arguments).*member); },
      .get = [=](const Arguments& arguments) { return value_json(part_of<Owner>(arguments).*member); }};
  if constexpr (std::same_as<Value, std::filesystem::path>) {
    tied.paths = [=](const Arguments& arguments) {
      return std::vector<Value>((part_of<Owner>(arguments).*member).empty() ? 0 : 1, part_of<Owner>(arguments).*member);
    };
  } else if constexpr (std::same_as<Value, std::vector<std::filesystem::path>>) {
    tied.paths = [=](const Arguments& arguments) { return part_of<Owner>(arguments).*member; };
  } else if constexpr (Named<Value>) {
    tied.choices = all_names<Value>();
  } else if constexpr (requires { requires Named<typename Value::value_type>; }) {
    tied.choices = all_names<typename Value::value_type>();
  }
  return tied;
}

template <typename Number, typename Owner>
Option::Field bounded(std::optional<Number> Owner::* member, std::type_identity_t<Number> lowest,
                      std::type_identity_t<Number> highest) {
  Option::Field tied = field(member);
  tied.check = [=](const Arguments& arguments) {
    const std::optional<Number>& value = part_of<Owner>(arguments).*member;
    if (value && (*value < lowest || *value > highest || std::isnan(*value))) {
      reject("{} is not from {} to {}.", *value, lowest, highest);
    }
  };
  return tied;
}

/// Binds a list of one number for all image channels, or of one for each of three.
inline Option::Field for_channels(std::vector<double> Options::* member, bool divides) {
  Option::Field tied = field(member);
  tied.check = [=](const Arguments& arguments) {
    const std::vector<double>& values = arguments.options.*member;
    if (values.size() == 2 || values.size() > 3) reject("give one number, or three.");
    for (const double value : values) {
      if (!std::isfinite(value) || (divides && value == 0)) reject("pixels cannot be normalized with {}.", value);
    }
  };
  return tied;
}

/// Binds a list of texts, each of which `parse` must accept.
template <typename Parse>
Option::Field parsed_by(std::vector<std::string> Options::* member, Parse parse) {
  Option::Field tied = field(member);
  tied.check = [=](const Arguments& arguments) {
    for (const std::string& text : arguments.options.*member) parse(text);
  };
  return tied;
}

/// Makes an option call `then` when it is set, to override what an earlier source, such as a config, gave to others.
inline Option::Field followed_by(Option::Field tied, void (*then)(Arguments&)) {
  tied.set = [set = std::move(tied.set), then](Arguments& arguments, std::span<const std::string> texts) {
    set(arguments, texts);
    then(arguments);
  };
  return tied;
}

/// Makes a toggle that only sets other options, and has no member of its own.
inline Option::Field shorthand(void (*set)(Arguments&, bool)) {
  return {.set = [=](Arguments& arguments, std::span<const std::string> texts) {
    bool value = false;
    parse_values(texts, value);
    set(arguments, value);
  }};
}

}  // namespace onnxquant
