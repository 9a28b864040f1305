#pragma once

#include <string>

#include "pipeline/stages.h"

namespace onnxquant {

std::string_view version();

/// The file of --report; docs/files.md has its format.
std::string report_text(const Outcome& outcome);

}  // namespace onnxquant
