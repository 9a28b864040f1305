// Before: GroupQueryAttention(q, k, v, ..., weights of a norm for each head of q and of k)
// After:  GroupQueryAttention(norm(q), norm(k), v, ...)
// Exports for CUDA and WebGPU have the first form, which the CPU's kernel refuses.

#include "model/ops/attention.h"
#include "model/ops/matrices.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

bool has_norms_inside(const Node* node) {
  return is_grouped_attention(*node) && !node->input(query_norm_input).empty();
}

void separate_norms(Editor& editor, const Node& attention, std::int64_t head_size) {
  const auto numbers = [&](Shape values) {
    return editor.add_constant(editor.graph_of(attention), attention.output(0) + "_sizes",
                               Tensor::vector(std::move(values)));
  };
  const auto apply = [&](Node node) {
    return editor.compute_before(attention, std::move(node), attention.output(0) + "_part");
  };
  const Shape widths{attention.integer("num_heads", 0) * head_size, attention.integer("kv_num_heads", 0) * head_size};
  Node plain = attention;
  // The first input may hold the queries, the keys and the values side by side.
  if (attention.input(1).empty()) {
    const Shape edges{0, widths[0], widths[0] + widths[1], widths[0] + (2 * widths[1])};
    for (const std::size_t at : {0U, 1U, 2U}) {
      plain.set_input(
          at, apply({.op_type = "Slice",
                     .inputs = {attention.input(0), numbers({edges[at]}), numbers({edges[at + 1]}), numbers({-1})}}));
    }
  }
  for (const std::size_t at : {0U, 1U}) {
    const std::string heads = apply({.op_type = "Reshape", .inputs = {plain.input(at), numbers({0, -1, head_size})}});
    Node norm{.op_type = "SimplifiedLayerNormalization", .inputs = {heads, attention.input(query_norm_input + at)}};
    norm.set("epsilon", attention.real("qk_norm_epsilon", 1e-6F));
    plain.set_input(at,
                    apply({.op_type = "Reshape", .inputs = {apply(std::move(norm)), numbers({0, -1, widths[at]})}}));
    plain.set_input(query_norm_input + at, "");
  }
  while (plain.inputs.back().empty()) plain.inputs.pop_back();
  plain.erase("qk_norm_epsilon");
  editor.replace(attention, std::move(plain));
}

}  // namespace

std::optional<Model> with_separate_attention_norms(const Model& model) {
  if (std::ranges::none_of(all_nodes(model.graph), has_norms_inside)) return std::nullopt;
  Model changed = model;
  {
    Editor editor(changed);
    for (const Node* node : all_nodes(changed.graph)) {
      const Tensor* weights =
          has_norms_inside(node) ? editor.constant(origin_of(editor, node->input(query_norm_input))) : nullptr;
      if (weights) separate_norms(editor, *node, static_cast<std::int64_t>(weights->size()));
    }
  }
  return changed;
}

}  // namespace onnxquant
