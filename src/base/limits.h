#pragma once

#include <cstddef>
#include <cstdint>

namespace onnxquant {

// Sizes past which an input is refused at once, since it could only end in a hang or a lack of memory. Each is far
// above what real models and data have. docs/reliability.md lists them.

/// ONNX Runtime's time to load a model doubles with each level.
inline constexpr std::size_t deepest_subgraph = 12;
inline constexpr std::size_t deepest_function_call = 100;
inline constexpr std::size_t most_inlined_nodes = 2'000'000;
inline constexpr int deepest_json = 64;

inline constexpr std::size_t most_input_values = std::size_t{1} << 29U;
inline constexpr std::uint64_t most_computed_values = std::uint64_t{1} << 32U;
/// A larger result is folded only where it is a weight in another form.
inline constexpr std::size_t most_folded_bytes = std::size_t{256} << 20U;
/// What all folding together may add to a model, beyond twice its own weights.
inline constexpr std::size_t most_folded_growth = std::size_t{512} << 20U;

inline constexpr std::size_t most_samples_drawn = 10'000'000;
inline constexpr std::size_t most_pixels = 250'000'000;
/// Of an array in an archive. Deflate itself reaches 1032.
inline constexpr std::uint64_t most_expansion = 2000;

}  // namespace onnxquant
