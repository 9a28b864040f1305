#pragma once

#include "base/json/json_file.h"
#include "report/outcome.h"

namespace onnxquant {

std::string_view version();

/// Returns text such as `0.1.0 (ONNX 1.22.0, ONNX Runtime 1.24.2)`.
std::string all_versions();

/// Returns the file of --report, with `options` as its field of that name. docs/files.md has the format.
std::string report_text(const Outcome& outcome, const Json& options);

}  // namespace onnxquant
