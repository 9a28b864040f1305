#include "model/ops/attention.h"

#include <numeric>

#include "model/ops/matrices.h"

namespace onnxquant {
namespace {

std::optional<CachedAttention> match_cached_attention(const GraphIndex& index, const Node& node) {
  if (!is_grouped_attention(node)) return std::nullopt;
  const std::vector<ValueInfo>& inputs = index.model().graph.inputs;
  std::vector<Shape> sizes;
  for (const std::size_t part : {0U, 1U}) {
    const auto past = std::ranges::find(inputs, node.input(past_input + part), &ValueInfo::name);
    const std::string& present = node.output(present_output + part);
    if (past == inputs.end() || !past->type.shape || past->type.shape->size() != 4 || !index.is_output(present))
      return std::nullopt;
    const auto reads_values = [&](const Use& use) {
      return use.node != &node && role_of(*use.node) != Role::reads_shape;
    };
    if (std::ranges::any_of(index.uses(past->name), reads_values) ||
        std::ranges::any_of(index.uses(present), reads_values))
      return std::nullopt;
    sizes.push_back({node.integer("kv_num_heads", 0), past->type.shape->back().size});
  }
  if (sizes[0] != sizes[1] || std::ranges::min(sizes[0]) <= 0) return std::nullopt;
  return CachedAttention{&node, static_cast<std::size_t>(sizes[0][0]), static_cast<std::size_t>(sizes[0][1])};
}

}  // namespace

std::vector<CachedAttention> find_cached_attentions(const GraphIndex& index) {
  std::vector<CachedAttention> attentions;
  for (const Node& node : index.model().graph.nodes) {
    if (const auto attention = match_cached_attention(index, node)) attentions.push_back(*attention);
  }
  return attentions;
}

std::vector<std::size_t> rotation_partners(const GraphIndex& index, const CachedAttention& attention) {
  constexpr std::size_t cosines_input = 7;
  const Node& node = *attention.node;
  std::string cosines;
  bool is_interleaved = false;
  if (node.integer("do_rotary", 0) != 0) {
    cosines = node.input(cosines_input);
    is_interleaved = node.integer("rotary_interleaved", 0) != 0;
  } else if (const Node* rotation = index.producer(origin_of(index, node.input(1)));
             rotation && rotation->op_type == "RotaryEmbedding") {
    cosines = rotation->input(rotation->is_standard() ? 1 : 2);
    is_interleaved = rotation->integer("interleaved", 0) != 0;
  }
  const auto shape = cosines.empty() ? std::nullopt : index.type(cosines).shape;
  if (!shape || shape->empty() || shape->back().size <= 0) return {};
  const auto pairs = static_cast<std::size_t>(shape->back().size);
  if (2 * pairs > attention.head_size) return {};
  std::vector<std::size_t> partners(attention.head_size);
  std::iota(partners.begin(), partners.end(), 0);
  for (std::size_t channel = 0; channel < 2 * pairs; ++channel)
    partners[channel] = is_interleaved ? channel ^ 1U : (channel + pairs) % (2 * pairs);
  return partners;
}

}  // namespace onnxquant
