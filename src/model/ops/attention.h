#pragma once

#include "model/ops/operators.h"

// ONNX Runtime's GroupQueryAttention, which reads and extends a key/value cache by itself.

namespace onnxquant {

inline bool is_grouped_attention(const Node& node) {
  return node.op_type == "GroupQueryAttention" && node.domain == runtime_domain;
}

// Each of these is the position for the keys. The next one is that for the values, or for the norms that of the keys.
inline constexpr std::size_t past_input = 3;
inline constexpr std::size_t present_output = 1;
inline constexpr std::size_t cache_scale_input = 12;
inline constexpr std::size_t query_norm_input = 14;

/// Such a node whose cache comes straight from graph inputs, goes to graph outputs, and has no other readers. The cache
/// has the shape (batch, heads, positions, head size).
struct CachedAttention {
  const Node* node = nullptr;
  std::size_t heads = 0;
  std::size_t head_size = 0;

  [[nodiscard]] std::size_t channels() const { return heads * head_size; }
};

/// The graph's inputs must state the head size, as `fix_cache_widths` makes them.
std::vector<CachedAttention> find_cached_attentions(const GraphIndex& index);

/// Returns, for each channel of a head's keys, the channel that a rotary embedding turns it into. One that is not
/// turned is its own partner. The result is empty if the graph does not show the pairs.
std::vector<std::size_t> rotation_partners(const GraphIndex& index, const CachedAttention& attention);

}  // namespace onnxquant
