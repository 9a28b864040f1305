#include "data/synthetic/input_spec.h"

#include <cmath>

#include "base/error.h"
#include "base/formatting/text.h"

namespace onnxquant {
namespace {

std::optional<double> finite_number(std::string_view text) {
  const auto number = parse_number<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<Distribution> parse_distribution(std::string_view written) {
  using enum Distribution::Kind;
  const std::string text = lower_case(trim(written));
  if (text == "u10") return Distribution{.kind = uniform};
  if (text == "n01") return Distribution{.kind = normal};
  if (text == "mask") return Distribution{.kind = mask};
  if (text == "positions") return Distribution{.kind = positions, .b = 0};
  if (text == "zeros" || text == "ones") return Distribution{.kind = constant, .a = text == "ones" ? 1.0 : 0.0};
  if (const auto number = finite_number(text)) return Distribution{.kind = constant, .a = *number};
  if ((!text.starts_with("u(") && !text.starts_with("n(")) || !text.ends_with(')')) return std::nullopt;

  const std::vector<std::string> parts = split(text.substr(2, text.size() - 3), ',');
  const auto a = finite_number(parts.front());
  const auto b = finite_number(parts.back());
  if (parts.size() != 2 || !a || !b || *b <= (text[0] == 'u' ? *a : 0)) return std::nullopt;
  return Distribution{.kind = text[0] == 'u' ? uniform : normal, .a = *a, .b = *b};
}

std::vector<Dim> parse_dims(std::string_view text) {
  std::vector<Dim> dims;
  std::vector<std::string> parts = split(text, ',');
  if (parts.back().empty()) parts.pop_back();
  for (const std::string& part : parts) {
    const auto size = parse_number<std::int32_t>(part);
    if (size && *size >= 0) {
      dims.push_back({.size = *size});
    } else if (part.empty() || parse_number<double>(part)) {
      reject("'{}' is neither a size nor a name", part);
    } else {
      dims.push_back({.name = part});
    }
  }
  return dims;
}

void parse_parts(std::string_view text, InputSpec& spec) {
  spec.distribution = parse_distribution(text);
  if (spec.distribution) return;
  if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
    spec.distribution = parse_distribution(text.substr(colon + 1));
    if (!spec.distribution) {
      reject("the distribution is not U10, U(low,high), N01, N(mean,std), zeros, ones, mask, positions or a number");
    }
    text = trim(text.substr(0, colon));
  }
  if (const std::size_t open = text.find('('); open != std::string_view::npos) {
    if (!text.ends_with(')')) reject("the shape lacks its closing bracket");
    spec.shape = parse_dims(text.substr(open + 1, text.size() - open - 2));
    text = trim(text.substr(0, open));
  }
  spec.type = parse_element_type(text);
  if (!spec.type && !text.empty()) reject("'{}' is not an element type", text);
}

}  // namespace

InputSpec parse_input_spec(const std::string& text) {
  try {
    const std::size_t equals = text.rfind('=');
    if (equals == std::string::npos || equals == 0) reject("it names no input");
    InputSpec spec{.name = std::string(trim(text.substr(0, equals)))};
    parse_parts(trim(std::string_view(text).substr(equals + 1)), spec);
    return spec;
  } catch (const Error& error) {
    reject("'{}': {}. Write it like x=float32(1,N,3):U10.", text, error.what());
  }
}

std::pair<std::string, std::int64_t> parse_dim(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  const auto size = parse_number<std::int32_t>(text.substr(equals + 1));
  if (equals == std::string::npos || equals == 0 || !size || *size < 0) {
    reject("'{}'. Write it like sequence_length=128.", text);
  }
  return {std::string(trim(text.substr(0, equals))), *size};
}

}  // namespace onnxquant
