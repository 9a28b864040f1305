#pragma once

#include <string>
#include <string_view>

namespace onnxquant {

/// Compresses bytes with deflate and encodes them in Base64, for storage in a JSON file or in model metadata.
std::string pack(std::string_view bytes);

/// Reverses `pack`. Fails if the text is damaged, or if the result would be larger than `most_bytes`.
std::string unpack(std::string_view text, std::size_t most_bytes);

}  // namespace onnxquant
