#pragma once

#include "evaluation/sensitivity/comparison.h"

namespace onnxquant {

/// One page that needs no other file, and has no script. `samples` is their count with its noun.
std::string comparison_html(const Comparison& comparison, const std::string& title, const std::string& samples,
                            std::span<const std::string> warnings);

}  // namespace onnxquant
