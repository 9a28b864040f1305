#pragma once

#include <string>
#include <string_view>

namespace onnxquant {

/// Bytes as short text for a JSON file or metadata: deflated, in Base64.
std::string pack(std::string_view bytes);

/// Fails on damaged text, and on more than `most_bytes`.
std::string unpack(std::string_view text, std::size_t most_bytes);

}  // namespace onnxquant
