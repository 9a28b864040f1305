#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include <concepts>
#include <limits>
#include <utility>

namespace onnxquant {

template <typename T, typename = void>
struct JsonConversion : nlohmann::adl_serializer<T> {};

/// nlohmann casts any number to an integer that is asked for. That drops a fraction or wraps in silence, and is
/// undefined for a value such as 1e30. This throws nlohmann's own exception for all of them.
template <std::integral T>
  requires(!std::same_as<T, bool>)
struct JsonConversion<T> : nlohmann::adl_serializer<T> {
  template <typename Value>
  static void from_json(const Value& json, T& result) {
    constexpr int wrong_type = 302;
    if (json.is_number() && !fits(json))
      throw Value::type_error::create(wrong_type, json.dump() + " is no whole number of a usable size", &json);
    nlohmann::adl_serializer<T>::from_json(json, result);
  }

 private:
  template <typename Value>
  static bool fits(const Value& json) {
    if (json.is_number_unsigned()) return std::in_range<T>(json.template get_ref<const std::uint64_t&>());
    if (json.is_number_integer()) return std::in_range<T>(json.template get_ref<const std::int64_t&>());
    const auto number = json.template get<double>();
    const double end = std::ldexp(1.0, std::numeric_limits<T>::digits);
    return number == std::floor(number) && number < end && number >= (std::is_signed_v<T> ? -end : 0);
  }
};

template <template <typename Key, typename Value, typename... Rest> class Object>
using JsonWith = nlohmann::basic_json<Object, std::vector, std::string, bool, std::int64_t, std::uint64_t, double,
                                      std::allocator, JsonConversion>;

/// Its objects keep their keys in the order of the file.
using Json = JsonWith<nlohmann::ordered_map>;

/// Its objects sort their keys, and so stay fast when they have very many.
using SortedJson = JsonWith<std::map>;

}  // namespace onnxquant
