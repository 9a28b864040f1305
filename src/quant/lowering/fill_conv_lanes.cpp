// Before: a float Conv with at most 8 output channels
// After:  a Conv that computes several neighbouring columns at once, each as channels of its own, and a Transpose back
// ONNX Runtime computes 8 or 16 output channels at a time, however few there are. The wider filters are made by Pad and
// Concat nodes that it folds when it loads the model, so the file does not grow.

#include "model/ops/filters.h"
#include "model/ops/weights.h"
#include "quant/lowering/builder.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

struct NarrowConv {
  const Node* node = nullptr;
  Shape output;  // Its batch is 0, which a Reshape copies.
  std::int64_t stride = 1;
  std::int64_t columns = 1;  // So many are computed at once.
};

std::optional<Shape> float_filter_shape(const Editor& editor, const Node& conv) {
  if (const Tensor* weight = editor.float_constant(conv.input(1))) return weight->shape();
  const auto folded = folded_weight(editor, conv.input(1));
  return folded ? std::optional(folded->values->shape()) : std::nullopt;
}

std::optional<NarrowConv> match_narrow_conv(const Editor& editor, const Node& node) {
  constexpr std::int64_t lanes = 16;
  // With fewer products for each value or in all, the Transpose and the further nodes would cost what is gained.
  constexpr std::int64_t least_products = 128;
  constexpr std::int64_t least_positions = 1024;
  // With 8 lanes, the work may be twice this share.
  constexpr double most_work = 0.55;
  if (!node.is("Conv") || node.integer("group", 1) != 1 || node.text("auto_pad", "").starts_with("SAME") ||
      node.integers("dilations", {1, 1}).back() != 1)
    return std::nullopt;
  const auto filters = float_filter_shape(editor, node);
  // The size that a model declares for its output may be stale, so it is worked out from the input's.
  const ValueType& type = editor.type(node.input(0));
  if (!filters || filters->size() != 4 || type.element != ElementType::float32 || !type.shape ||
      type.shape->size() != 4 || !(*type.shape)[2].is_fixed() || !(*type.shape)[3].is_fixed())
    return std::nullopt;
  const Shape strides = node.integers("strides", {1, 1});
  if (std::ranges::min(strides) < 1 || (*filters)[0] < 1) return std::nullopt;
  NarrowConv found{&node, {0, (*filters)[0]}, strides.at(1)};
  const Shape input{0, 0, (*type.shape)[2].size, (*type.shape)[3].size};
  for (const Sweep& sweep : sweeps_of(node, {(*filters)[2], (*filters)[3]}, input))
    found.output.push_back(sweep.positions);
  const std::int64_t taps = filters->back();
  if ((*filters)[1] * (*filters)[2] * taps < least_products || found.output[2] * found.output[3] < least_positions)
    return std::nullopt;
  while (2 * found.columns * found.output[1] <= lanes && found.output[3] % (2 * found.columns) == 0) found.columns *= 2;
  const auto wide_taps = static_cast<double>(taps + ((found.columns - 1) * found.stride));
  return wide_taps <= most_work * static_cast<double>(taps * found.columns) ? std::optional(found) : std::nullopt;
}

void fill_lanes(Editor& editor, const NarrowConv& found) {
  const auto& [node, output, stride, columns] = found;
  const Builder add(editor, *node);
  Node filters{.op_type = "Concat"};
  filters.set("axis", std::int64_t{0});
  for (std::int64_t column = 0; column < columns; ++column) {
    const std::string pads = add.numbers("pads", {0, 0, 0, column * stride, 0, 0, 0, (columns - 1 - column) * stride});
    filters.inputs.push_back(add.compute("shifted", {.op_type = "Pad", .inputs = {node->input(1), pads}}));
  }
  Node wide = *node;
  wide.inputs[1] = add.compute("filters", std::move(filters));
  if (!node->input(2).empty())
    wide.inputs[2] =
        add.compute("biases", {.op_type = "Tile", .inputs = {node->input(2), add.numbers("columns", {columns})}});
  wide.erase("kernel_shape");
  wide.set("strides", Shape{node->integers("strides", {1, 1}).front(), stride * columns});
  wide.name.clear();

  const std::string by_column = add.numbers("by_column", {0, columns, output[1] * output[2] * output[3] / columns});
  const std::string result = add.compute("wide", std::move(wide));
  const std::string apart = add.compute("columns", {.op_type = "Reshape", .inputs = {result, by_column}});
  const std::string turned = add.compute("turned", transpose_of(apart, {0, 2, 1}));
  add.finish({.op_type = "Reshape", .inputs = {turned, add.numbers("shape", output)}});
}

}  // namespace

void fill_conv_lanes(Editor& editor) { rewrite_each(editor, match_narrow_conv, fill_lanes); }

}  // namespace onnxquant
