#pragma once

#include <cstddef>
#include <cstdint>

namespace onnxquant {

// An input that exceeds one of these limits is refused at once, since it could only cause a hang or exhaust memory.
// Each limit is far above what real models and data need. docs/reliability.md lists them.

/// The time that ONNX Runtime takes to load a model doubles with each level of nested subgraphs.
inline constexpr std::size_t deepest_subgraph = 12;
inline constexpr std::size_t deepest_function_call = 100;
inline constexpr std::size_t most_inlined_nodes = 2'000'000;
inline constexpr int deepest_json = 64;

inline constexpr std::size_t most_input_values = std::size_t{1} << 29U;
inline constexpr std::uint64_t most_computed_values = std::uint64_t{1} << 32U;
/// A larger result is only constant-folded if it comes from a Cast, or is no larger than one of the node's inputs.
inline constexpr std::size_t most_folded_bytes = std::size_t{256} << 20U;
/// The bytes that all constant folding together may add to a model, on top of twice the size of its weights.
inline constexpr std::size_t most_folded_growth = std::size_t{512} << 20U;

inline constexpr std::size_t most_samples_drawn = 10'000'000;
inline constexpr std::size_t most_pixels = 250'000'000;
inline constexpr std::size_t lowest_sampling_rate = 1000;
inline constexpr std::size_t highest_sampling_rate = 768'000;
inline constexpr std::size_t most_recording_seconds = std::size_t{100} * 3600;
/// The highest compression ratio of an array in an archive. Deflate itself reaches at most 1032.
inline constexpr std::uint64_t most_expansion = 2000;

}  // namespace onnxquant
