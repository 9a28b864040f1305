// Before: AveragePool with dilations of 1; Resize with `axes`; STFT without `onesided`
// After:  the same without those attributes; the Resize's scales or sizes cover every axis; STFT with its default
// ONNX Runtime's integer AveragePool does not know `dilations`, and its change to channels-last misreads `axes`.
// ONNX's shape inference takes a wrong default for `onesided`.

#include "model/passes/passes.h"

namespace onnxquant {
namespace {

void drop_unit_dilations(Editor& editor, const Node& node) {
  if (!std::ranges::all_of(node.integers("dilations", {0}), [](std::int64_t step) { return step == 1; })) return;
  Node plain = node;
  plain.erase("dilations");
  editor.replace(node, std::move(plain));
}

void spell_out_axes(Editor& editor, const Node& node, std::size_t rank) {
  const bool is_plain = node.text("keep_aspect_ratio_policy", "stretch") == "stretch" &&
                        node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  if (!is_plain) return;
  const Graph& graph = editor.graph_of(node);
  const std::string& stem = node.output(0);
  const std::size_t given = node.input(3).empty() ? 2 : 3;
  std::string unchanged;
  if (given == 2) {
    unchanged = editor.add_constant(graph, stem + "_ones", Tensor::vector(std::vector(rank, 1.0F)));
  } else {
    unchanged = editor.compute_before(node, {.op_type = "Shape", .inputs = {node.input(0)}}, stem + "_shape");
  }
  const std::string axes = editor.add_constant(graph, stem + "_axes", Tensor::vector(node.integers("axes")));
  Node full = node;
  full.erase("axes");
  full.set_input(1, "");
  full.set_input(
      given, editor.compute_before(node, {.op_type = "ScatterElements", .inputs = {unchanged, axes, node.input(given)}},
                                   stem + "_all_axes"));
  editor.replace(node, std::move(full));
}

}  // namespace

void simplify_attributes(Model& model) {
  Editor editor(model);
  std::optional<SymbolicShapes> shapes;
  for (const Node* node : all_nodes(model.graph)) {
    if (node->is("AveragePool")) drop_unit_dilations(editor, *node);
    if (node->is("STFT") && !node->find<std::int64_t>("onesided")) {
      Node explicit_form = *node;
      explicit_form.set("onesided", std::int64_t{1});
      editor.replace(*node, std::move(explicit_form));
    }
    if (!node->is("Resize") || node->integers("axes").empty()) continue;
    if (!shapes) shapes = infer_symbolic_shapes(model, InputSizes::independent);
    if (const auto& shape = (*shapes)[node->input(0)].shape) spell_out_axes(editor, *node, shape->size());
  }
}

}  // namespace onnxquant
