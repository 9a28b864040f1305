// Before: input x -> QuantizeLinear -> ...;  ... -> DequantizeLinear -> output y
// After:  x and y are the quantized tensors themselves, and the model's metadata has their scales and zero points

#include <fmt/format.h>

#include <algorithm>

#include "base/formatting/text.h"
#include "model/graph/proto.h"
#include "model/ops/operators.h"
#include "model/tensor/convert.h"
#include "quant/lowering/fusion_barrier.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

// Describes a Q or DQ node as an integer input or output, if it has one float32 scale and an integer zero point.
std::optional<IntegerIo> integer_io_of(const Editor& editor, const Node& node, const std::string& name) {
  const Tensor* scale = editor.float_constant(node.input(1));
  const Tensor* zero_point = editor.constant(node.input(2));
  if (!scale || !zero_point || scale->size() != 1 || !is_integer(zero_point->type())) return std::nullopt;
  return IntegerIo{.name = name,
                   .type = std::string(name_of(zero_point->type())),
                   .scale = scale->values<float>()[0],
                   .zero_point = static_cast<std::int32_t>(to_integers(*zero_point)[0])};
}

std::optional<IntegerIo> take_input(Editor& editor, const std::string& name) {
  std::vector<const Node*> quantizers;
  std::optional<IntegerIo> io;
  for (const Use& use : editor.uses(name)) {
    if (role_of(*use.node) == Role::reads_shape) continue;
    const auto own =
        use.node->is("QuantizeLinear") && use.input == 0 ? integer_io_of(editor, *use.node, name) : std::nullopt;
    if (!own || (io && io != own) || editor.is_output(use.node->output(0))) return std::nullopt;
    io = own;
    quantizers.push_back(use.node);
  }
  if (editor.is_output(name)) return std::nullopt;
  for (const Node* quantizer : quantizers) editor.redirect_uses(quantizer->output(0), name);
  for (const Node* quantizer : quantizers) editor.remove(*quantizer);
  return io;
}

std::optional<IntegerIo> take_output(Editor& editor, const std::string& name) {
  const Node* dequantizer = editor.producer(name, "DequantizeLinear");
  auto io = dequantizer ? integer_io_of(editor, *dequantizer, name) : std::nullopt;
  if (!io) return std::nullopt;
  const std::string quantized = dequantizer->input(0);
  // If this output is a copy of another, ONNX Runtime would drop the copy and its Q/DQ, and so lose that output.
  const Node* quantizer = editor.producer(quantized, "QuantizeLinear");
  if (const Node* copy = quantizer ? editor.producer(quantizer->input(0)) : nullptr;
      copy && (copy->is("Identity") || copy->is("Cast"))) {
    insert_fusion_barrier(editor, *quantizer, 0, name + "_apart");
  }
  const std::string restored = editor.fresh_name(name + "_dequantized");
  editor.rename_result(name, restored);
  editor.redirect_uses(name, restored);
  if (editor.producer(quantized) && !editor.is_output(quantized)) {
    editor.rename_result(quantized, name);
    editor.redirect_uses(quantized, name);
  } else {
    editor.insert_after(*dequantizer, {.op_type = "Identity", .inputs = {quantized}, .outputs = {name}});
  }
  return io;
}

// Returns a node that converts a graph input or output to `type`. The caller sets its first input and its output.
Node converter(Editor& editor, const std::string& name, ElementType type, const std::vector<IntegerIo>& io_tensors) {
  const auto io = std::ranges::find(io_tensors, name, &IntegerIo::name);
  if (io == io_tensors.end()) return cast_node("", "", type);
  const Graph& graph = editor.model().graph;
  const std::vector<std::int64_t> zero_point{io->zero_point};
  return {.op_type = is_floating(type) ? "DequantizeLinear" : "QuantizeLinear",
          .inputs = {"", editor.add_constant(graph, name + "_scale", Tensor::scalar(io->scale)),
                     editor.add_constant(graph, name + "_zero_point",
                                         from_integers(parse_element_type(io->type).value(), {}, zero_point))}};
}

}  // namespace

std::vector<IntegerIo> use_integer_io(Model& model) {
  Editor editor(model);
  std::vector<IntegerIo> io_tensors;
  const auto adopt = [&](ValueInfo& info, const std::optional<IntegerIo>& io) {
    if (!io) return;
    info.type.element = parse_element_type(io->type).value();
    set_metadata(model, fmt::format("{}.scale", info.name), fmt::format("{}", io->scale));
    set_metadata(model, fmt::format("{}.zero_point", info.name), fmt::format("{}", io->zero_point));
    io_tensors.push_back(*io);
  };
  for (ValueInfo& input : model.graph.inputs) adopt(input, take_input(editor, input.name));
  for (ValueInfo& output : model.graph.outputs) adopt(output, take_output(editor, output.name));
  std::erase_if(model.graph.value_infos,
                [&](const ValueInfo& info) { return std::ranges::count(io_tensors, info.name, &IntegerIo::name) > 0; });
  return io_tensors;
}

std::vector<IntegerIo> stored_integer_io(const Model& model) {
  std::map<std::string, std::string> metadata = metadata_of(model);
  std::vector<IntegerIo> io_tensors;
  for (const auto* infos : {&model.graph.inputs, &model.graph.outputs}) {
    for (const auto& [name, type, rest] : *infos) {
      const auto scale = parse_number<float>(metadata[name + ".scale"]);
      const auto zero_point = parse_number<std::int32_t>(metadata[name + ".zero_point"]);
      if (scale && zero_point && is_integer(type.element))
        io_tensors.push_back({name, std::string(name_of(type.element)), *scale, *zero_point});
    }
  }
  return io_tensors;
}

void restore_io_types(Model& model, const Model& reference, const std::vector<IntegerIo>& io_tensors) {
  Editor editor(model);
  const auto changes_type = [](ValueInfo& info, const std::vector<ValueInfo>& originals) {
    const ElementType original = std::ranges::find(originals, info.name, &ValueInfo::name)->type.element;
    return std::exchange(info.type.element, original) != original;
  };
  for (ValueInfo& input : model.graph.inputs) {
    const ElementType inner = input.type.element;
    if (!changes_type(input, reference.graph.inputs)) continue;
    Node node = converter(editor, input.name, inner, io_tensors);
    node.inputs[0] = input.name;
    node.outputs = {editor.fresh_name(input.name + "_inner")};
    editor.redirect_uses(input.name, node.output(0));
    editor.prepend(model.graph, std::move(node));
  }
  for (ValueInfo& output : model.graph.outputs) {
    if (!changes_type(output, reference.graph.outputs)) continue;
    const Node& producer = *editor.producer(output.name);
    Node node = converter(editor, output.name, output.type.element, io_tensors);
    node.inputs[0] = editor.fresh_name(output.name + "_inner");
    node.outputs = {output.name};
    editor.rename_result(output.name, node.input(0));
    editor.redirect_uses(output.name, node.input(0));
    editor.insert_after(producer, std::move(node));
  }
}

}  // namespace onnxquant
