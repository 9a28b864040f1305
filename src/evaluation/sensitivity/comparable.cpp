#include "base/error.h"
#include "base/formatting/text.h"
#include "data/conform.h"
#include "evaluation/sensitivity/compare.h"
#include "model/ops/operators.h"
#include "model/passes/prepare.h"
#include "model/shapes/element_types.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

void require_names(std::string_view side, std::span<const ValueInfo> wanted, std::span<const ValueInfo> present) {
  for (const ValueInfo& info : wanted) {
    if (std::ranges::count(present, info.name, &ValueInfo::name) > 0) continue;
    fail("the float model has the {} {}, and the quantized one {}. Is it made from another model?", side,
         quoted_list(names_of(wanted)), quoted_list(names_of(present)));
  }
}

// Inserts `restore` and `narrow` after the producer of `inner`, with the float32 tensor `name` between them.
void route_through(Editor& editor, const std::string& inner, const std::string& name, Node restore, Node narrow) {
  const Node& producer = *editor.producer(inner);
  restore.inputs[0] = editor.fresh_name(inner + "_written");
  restore.outputs = {name};
  narrow.inputs[0] = name;
  narrow.outputs = {editor.fresh_name(inner + "_read")};
  editor.rename_result(inner, restore.input(0));
  editor.redirect_uses(inner, narrow.output(0));
  editor.insert_after(editor.insert_after(producer, std::move(restore)), std::move(narrow));
}

}  // namespace

Model with_io_of(Model quantized, const Model& reference) {
  normalize(quantized);
  Graph& graph = quantized.graph;
  require_names("inputs", reference.graph.inputs, graph.inputs);
  if (graph.inputs.size() > reference.graph.inputs.size())
    fail("the quantized model takes {}, which is more than the float one.", quoted_list(names_of(graph.inputs)));
  require_names("outputs", reference.graph.outputs, graph.outputs);
  const std::vector<ValueInfo> outputs = std::exchange(graph.outputs, {});
  for (const ValueInfo& wanted : reference.graph.outputs)
    graph.outputs.push_back(*std::ranges::find(outputs, wanted.name, &ValueInfo::name));

  restore_float_cache(quantized, reference);
  const std::vector<IntegerIo> io_tensors = stored_integer_io(quantized);
  const GraphIndex float_index(reference);
  for (const auto* infos : {&graph.inputs, &graph.outputs}) {
    for (const auto& [name, type, rest] : *infos) {
      const ElementType wanted = float_index.type(name).element;
      if (is_floating(wanted) && !is_floating(type.element) &&
          std::ranges::count(io_tensors, name, &IntegerIo::name) == 0) {
        fail("'{0}' is {1} in the quantized model, whose metadata has no '{0}.scale' and '{0}.zero_point'.", name,
             name_of(type.element));
      }
    }
  }
  restore_io_types(quantized, reference, io_tensors);
  Editor editor(quantized);
  lower_gemm_float8(editor);
  compute_all_rows(editor);
  return quantized;
}

void expose_tensors(Model& quantized, const Model& reference) {
  const ElementTypes float_types(reference);
  const ElementTypes types(quantized);
  for_each_graph(quantized.graph, [&](Graph& graph) {
    std::erase_if(graph.value_infos, [](const ValueInfo& info) { return info.type.element == ElementType::float16; });
  });
  Editor editor(quantized);
  const auto is_inner = [&](const std::string& name) { return editor.producer(name) && !editor.is_output(name); };
  for (const Node* node : all_nodes(reference.graph)) {
    for (const std::string& name : node->outputs) {
      if (!float_types.is_float32(name)) continue;
      const std::vector<std::string> operands{name + "_quantized", name + "_scale", name + "_zero_point"};
      const Node* clamping =
          role_of(*node) == Role::clamps && !editor.graph_of(name) ? editor.sole_consumer(node->input(0)) : nullptr;
      if (clamping && clamping->is("QuantizeLinear") && is_inner(clamping->output(0))) {
        const std::vector<std::string> parameters = clamping->inputs;
        route_through(editor, std::string(clamping->output(0)), name,
                      {.op_type = "DequantizeLinear", .inputs = parameters},
                      {.op_type = "QuantizeLinear", .inputs = parameters});
      } else if (is_inner(name) && types[name] == ElementType::float16) {
        route_through(editor, name, name, cast_node("", "", ElementType::float32),
                      cast_node("", "", ElementType::float16));
      } else if (!editor.graph_of(name) && is_inner(operands[0]) && editor.float_constant(operands[1]) &&
                 editor.constant(operands[2])) {
        route_through(editor, operands[0], name, {.op_type = "DequantizeLinear", .inputs = operands},
                      {.op_type = "QuantizeLinear", .inputs = operands});
      }
    }
  }
}

}  // namespace onnxquant
