// Before: GroupQueryAttention(..., past keys, past values) -> present keys, present values, all in float
// After:  the same with those four in int8, and with a scale for each channel, by which the node rounds what it adds

#include <set>

#include "model/ops/attention.h"
#include "model/tensor/convert.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

void set_port_type(Graph& graph, const std::string& name, ElementType type) {
  for (auto* infos : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    for (ValueInfo& info : *infos) {
      if (info.name == name) info.type.element = type;
    }
  }
}

// `part` is 0 for the keys, and 1 for the values. The two names must be copies, since the node loses them.
void wrap_cache(Editor& editor, const Node& node, std::size_t part, const std::string& past, const std::string& present,
                const Tensor& stored_scales, ElementType type) {
  const Graph& graph = editor.model().graph;
  // Other tools may have one scale for all channels.
  const std::size_t heads = stored_scales.size() % cached_heads(node) == 0 ? cached_heads(node) : 1;
  const Shape shape{static_cast<std::int64_t>(heads), 1, static_cast<std::int64_t>(stored_scales.size() / heads)};
  const std::string scales = editor.add_constant(graph, past + "_steps", stored_scales.reshaped(shape));
  const std::string one = editor.add_constant(graph, past + "_one", Tensor::scalar(1.0F));
  const std::string zero = editor.add_constant(graph, past + "_zero", Tensor::scalar(std::int8_t{0}));

  std::string rounded = editor.compute_before(node, cast_node(past, "", ElementType::float32), past + "_wide");
  rounded = editor.compute_before(node, {.op_type = "Div", .inputs = {rounded, scales}}, past + "_scaled");
  rounded = editor.compute_before(node, {.op_type = "QuantizeLinear", .inputs = {rounded, one, zero}}, past + "_int8");
  editor.set_input(node, past_input + part, rounded);

  const std::string inner = editor.fresh_name(present + "_int8");
  editor.rename_result(present, inner);
  editor.redirect_uses(present, inner);
  const Node& last = editor.insert_after(node, cast_node(inner, present, type));
  std::string restored = editor.compute_before(last, cast_node(inner, "", ElementType::float32), present + "_wide");
  restored = editor.compute_before(last, {.op_type = "Mul", .inputs = {restored, scales}}, present + "_restored");
  editor.set_input(last, 0, restored);
}

}  // namespace

void use_int8_cache(Model& model, const CacheScales& scales) {
  if (scales.empty()) return;
  Editor editor(model);
  for (const auto& [name, parts] : scales) {
    const Node& node = *editor.node_named(name);
    Node changed = node;
    for (const std::size_t part : {0U, 1U}) {
      const std::string& past = node.input(past_input + part);
      changed.set_input(cache_scale_input + part,
                        editor.add_constant(model.graph, past + "_scales", Tensor::vector(parts.at(part))));
      set_port_type(model.graph, past, ElementType::int8);
      set_port_type(model.graph, node.output(present_output + part), ElementType::int8);
    }
    changed.set("k_quant_type", "PER_CHANNEL");
    changed.set("v_quant_type", "PER_CHANNEL");
    changed.set("kv_cache_bit_width", std::int64_t{8});
    editor.replace(node, std::move(changed));
  }
}

void restore_float_cache(Model& model, const Model& reference) {
  Editor editor(model);
  std::set<std::string> wrapped;
  for (const Node* attention : find_cached_attentions(editor)) {
    for (const std::size_t part : {0U, 1U}) {
      const std::string past = attention->input(past_input + part);
      const std::string present = attention->output(present_output + part);
      const auto original = std::ranges::find(reference.graph.inputs, past, &ValueInfo::name);
      const Tensor* scales = editor.float_constant(attention->input(cache_scale_input + part));
      if (!scales || original == reference.graph.inputs.end() || !is_floating(original->type.element) ||
          editor.type(past).element != ElementType::int8)
        continue;
      wrap_cache(editor, *attention, part, past, present, *scales, original->type.element);
      wrapped.insert({past, present});
      for (const std::string& port : {past, present}) set_port_type(model.graph, port, original->type.element);
    }
  }
  // Caches of different lengths may name them alike, and the runtime would then give the new tensors one buffer.
  for (auto* ports : {&model.graph.inputs, &model.graph.outputs}) {
    for (auto& [name, type, rest] : *ports) {
      if (wrapped.contains(name) && type.shape && type.shape->size() == 4) (*type.shape)[2].name.clear();
    }
  }
}

}  // namespace onnxquant
