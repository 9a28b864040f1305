#include "model/ops/attention.h"

#include <numeric>

#include "model/ops/matrices.h"

namespace onnxquant {
namespace {

bool owns_cache(const GraphIndex& index, const Node& node, std::size_t part) {
  const std::string& past = node.input(past_input + part);
  const std::string& present = node.output(present_output + part);
  const auto reads_values = [&](const Use& use) {
    return use.node != &node && role_of(*use.node) != Role::reads_shape;
  };
  return std::ranges::count(index.model().graph.inputs, past, &ValueInfo::name) > 0 && index.is_output(present) &&
         std::ranges::none_of(index.uses(past), reads_values) &&
         std::ranges::none_of(index.uses(present), reads_values);
}

}  // namespace

std::vector<const Node*> find_cached_attentions(const GraphIndex& index) {
  std::vector<const Node*> attentions;
  for (const Node& node : index.model().graph.nodes) {
    if (is_grouped_attention(node) && owns_cache(index, node, 0) && owns_cache(index, node, 1))
      attentions.push_back(&node);
  }
  return attentions;
}

std::vector<std::size_t> rotation_partners(const GraphIndex& index, const Node& attention, std::size_t head_size) {
  constexpr std::size_t cosines_input = 7;
  std::string cosines;
  bool is_interleaved = false;
  if (attention.integer("do_rotary", 0) != 0) {
    cosines = attention.input(cosines_input);
    is_interleaved = attention.integer("rotary_interleaved", 0) != 0;
  } else if (const Node* rotation = index.producer(origin_of(index, attention.input(1)));
             rotation && rotation->op_type == "RotaryEmbedding") {
    cosines = rotation->input(rotation->is_standard() ? 1 : 2);
    is_interleaved = rotation->integer("interleaved", 0) != 0;
  }
  const auto shape = cosines.empty() ? std::nullopt : index.type(cosines).shape;
  if (!shape || shape->empty() || shape->back().size <= 0) return {};
  const auto pairs = static_cast<std::size_t>(shape->back().size);
  if (2 * pairs > head_size) return {};
  std::vector<std::size_t> partners(head_size);
  std::iota(partners.begin(), partners.end(), 0);
  for (std::size_t channel = 0; channel < 2 * pairs; ++channel)
    partners[channel] = is_interleaved ? channel ^ 1U : (channel + pairs) % (2 * pairs);
  return partners;
}

}  // namespace onnxquant
