// Before: w = (Cast(values) - zero_point) * scale, with uint8 or int16 values
// After:  w = (Cast(int8 values) - (zero_point - 128)) * scale; or (Cast(high) * 256 + Cast(low) - zero_point) * scale
// OpenCV 4 reads every uint8 constant as int8, less 128, and so would restore other weights. It refuses int16.

#include "model/ops/weights.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

// Values that another node reads too, as with a tied table, stay as they are, so that they are stored once.
const Node* match_other_type(const Editor& editor, const Node& product) {
  const auto weight = product.is("Mul") ? folded_weight(editor, product.output(0)) : std::nullopt;
  if (!weight || (weight->values->type() != ElementType::uint8 && weight->values->type() != ElementType::int16))
    return nullptr;
  const Node* before = editor.producer(product.input(0));
  const Node* cast = before->is("Cast") ? before : editor.producer(before->input(0));
  const auto is_only_use = [&](const std::string& name) {
    return editor.uses(name).size() == 1 && !editor.is_output(name);
  };
  return is_only_use(cast->input(0)) && is_only_use(cast->output(0)) ? &product : nullptr;
}

void make_signed(Editor& editor, const Node& product) {
  constexpr int middle = 128;
  const FoldedWeight weight = *folded_weight(editor, product.output(0));
  const Node* difference = editor.producer(product.input(0), "Sub");
  const Node* cast = editor.producer((difference ? *difference : product).input(0));
  std::vector<float> offsets = difference ? to_floats(*weight.zero_point) : std::vector{0.0F};
  for (float& offset : offsets) offset -= middle;
  const Tensor zero_point = Tensor::of(difference ? weight.zero_point->shape() : Shape{}, std::move(offsets));
  std::vector<std::int8_t> values(weight.values->size());
  std::ranges::transform(weight.values->values<std::uint8_t>(), values.begin(),
                         [](std::uint8_t value) { return static_cast<std::int8_t>(value - middle); });
  editor.replace_constant(cast->input(0), Tensor::of(weight.values->shape(), std::move(values)));
  const std::string& stem = product.output(0);
  if (difference) {
    // The zero points of blocks pass through the nodes that spread them.
    Use reader{difference, 1};
    while (const Node* before = editor.producer(reader.node->input(reader.input))) reader = {before, 0};
    return editor.set_constant_input(*reader.node, reader.input, stem + "_offset", zero_point);
  }
  const std::string offset = editor.add_constant(editor.graph_of(product), stem + "_offset", zero_point);
  editor.set_input(
      product, 0,
      editor.compute_before(product, {.op_type = "Sub", .inputs = {product.input(0), offset}}, stem + "_centred"));
}

void split_into_bytes(Editor& editor, const Node& product) {
  const Node* difference = editor.producer(product.input(0), "Sub");
  const Node& reader = difference ? *difference : product;
  const Node* cast = editor.producer(reader.input(0));
  const std::string stored = cast->input(0);  // NOLINT(performance-unnecessary-copy-initialization): nodes are added.
  const Shape shape = editor.constant(stored)->shape();
  std::vector<std::int8_t> high;
  std::vector<std::int8_t> low;
  // value = 256 * high + low + 128, where both are signed.
  for (const std::int16_t value : editor.constant(stored)->values<std::int16_t>()) {
    const int below = static_cast<std::uint8_t>(value);
    high.push_back(static_cast<std::int8_t>((value - below) / 256));
    low.push_back(static_cast<std::int8_t>(below - 128));
  }
  const auto add = [&](const Tensor& constant) {
    return editor.add_constant(editor.graph_of(reader), stored + "_part", constant);
  };
  const auto apply = [&](const char* op_type, const std::string& left, const std::string& right) {
    return editor.compute_before(reader, {.op_type = op_type, .inputs = {left, right}}, stored + "_joined");
  };
  editor.replace_constant(stored, Tensor::of(shape, std::move(high)));
  const std::string lower = editor.compute_before(
      reader, cast_node(add(Tensor::of(shape, std::move(low))), "", ElementType::float32), stored + "_low");
  const std::string upper = apply("Mul", cast->output(0), add(Tensor::scalar(256.0F)));
  editor.set_input(reader, 0, apply("Add", apply("Add", upper, lower), add(Tensor::scalar(128.0F))));
}

void store_as_int8(Editor& editor, const Node& product) {
  const bool is_wide = folded_weight(editor, product.output(0))->values->type() == ElementType::int16;
  (is_wide ? split_into_bytes : make_signed)(editor, product);
}

}  // namespace

void fold_from_int8(Model& model) {
  Editor editor(model);
  if (rewrite_each(editor, match_other_type, store_as_int8)) drop_dead_nodes(model);
}

}  // namespace onnxquant
