#pragma once

#include <string>

#include "pipeline/stages.h"

namespace onnxquant {

std::string_view version();

/// `0.1.0 (ONNX 1.22.0, ONNX Runtime 1.24.2)`.
std::string all_versions();

/// The file of --report; docs/files.md has its format.
std::string report_text(const Outcome& outcome);

}  // namespace onnxquant
