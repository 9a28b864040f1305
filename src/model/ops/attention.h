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

/// Returns those nodes whose cache comes straight from graph inputs, goes to graph outputs, and has no other readers.
/// A cache has the shape (batch, `cached_heads`, positions, head size).
std::vector<const Node*> find_cached_attentions(const GraphIndex& index);

inline std::size_t cached_heads(const Node& attention) {
  return static_cast<std::size_t>(std::max<std::int64_t>(attention.integer("kv_num_heads", 1), 1));
}

/// Returns, for each channel of a head's keys, the channel that a rotary embedding turns it into. One that is not
/// turned is its own partner. The result is empty if the graph does not show the pairs.
std::vector<std::size_t> rotation_partners(const GraphIndex& index, const Node& attention, std::size_t head_size);

}  // namespace onnxquant
