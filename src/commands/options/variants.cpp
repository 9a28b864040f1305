#include "commands/options/variants.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/formatting/text.h"

namespace onnxquant {

Options Variant::applied_to(Options options) const {
  constexpr std::size_t web_block_size = 32;
  if (name.empty()) return options;
  options.target = Target::web;
  options.precision = precision;
  options.weight_type = weight_type;
  // An option for one kind of format is for the variants of that kind.
  if (precision == Precision::int4 || precision == Precision::w4a16) {
    options.block_size = options.block_size.value_or(web_block_size);
  } else {
    options.block_size = std::nullopt;
    options.integer_compute = std::nullopt;
  }
  if (precision != Precision::dynamic) options.per_channel = options.reduce_range = std::nullopt;
  if (precision == Precision::fp16) {
    options.equalize = options.smooth = options.bias_correction = std::nullopt;
    options.rounding = std::nullopt;
  }
  return options;
}

std::filesystem::path Variant::file_for(const std::filesystem::path& graph) const {
  return name.empty() ? graph : std::filesystem::path(fmt::format("onnx/{}{}.onnx", graph.stem().string(), suffix));
}

std::vector<Variant> forms_of(const Options& options) {
  return options.variants.empty() ? std::vector<Variant>(1) : variants_named(options.variants);
}

std::vector<Variant> variants_named(std::span<const std::string> names) {
  using enum Precision;
  static constexpr auto table = std::to_array<Variant>({{"q8", "_quantized", dynamic, IntegerType::int8},
                                                        {"int8", "_int8", dynamic, IntegerType::int8},
                                                        {"uint8", "_uint8", dynamic, IntegerType::uint8},
                                                        {"fp16", "_fp16", fp16},
                                                        {"q4", "_q4", int4},
                                                        {"q4f16", "_q4f16", w4a16}});
  for (const std::string& name : names) {
    if (lower_case(name) != "all" && std::ranges::count(table, lower_case(name), &Variant::name) == 0)
      reject("'{}' is not one of q8, int8, uint8, fp16, q4, q4f16, all.", name);
  }
  std::vector<Variant> chosen;
  std::ranges::copy_if(table, std::back_inserter(chosen), [&](const Variant& variant) {
    return std::ranges::any_of(
        names, [&](const std::string& name) { return lower_case(name) == "all" || lower_case(name) == variant.name; });
  });
  return chosen;
}

}  // namespace onnxquant
