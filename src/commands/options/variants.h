#pragma once

#include <span>

#include "onnxquant/options.h"

namespace onnxquant {

/// One of the forms that transformers.js calls a `dtype`.
struct Variant {
  std::string_view name;
  std::string_view suffix;  ///< What its files add to the stem of the float model.
  Precision precision = Precision::dynamic;
  std::optional<IntegerType> weight_type;

  /// Returns the user's options with this form.
  [[nodiscard]] Options applied_to(Options options) const;
  /// Returns the path of a graph's result in the output folder.
  [[nodiscard]] std::filesystem::path file_for(const std::filesystem::path& graph) const;
};

/// Returns the forms that a run writes. Without --variants, that is one without a name, which is the user's own format.
std::vector<Variant> forms_of(const Options& options);

/// Returns the variants of --variants, each once and in a fixed order. An unknown name is a usage error.
std::vector<Variant> variants_named(std::span<const std::string> names);

}  // namespace onnxquant
