#pragma once

#include "report/printing/outline.h"

namespace onnxquant {

// The formats of `quantize print`. `file_bytes` leaves out the sidecars.

std::string summary_text(const Outline& outline, std::uint64_t file_bytes);
std::string nodes_text(const Outline& outline);
std::string json_text(const Outline& outline, std::uint64_t file_bytes);

/// A line for each input or output, below `title`.
std::string io_text(std::string_view title, std::span<const ValueInfo> ports);

}  // namespace onnxquant
