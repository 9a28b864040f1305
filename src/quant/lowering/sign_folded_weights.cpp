// Before: w = (Cast(uint8 values) - zero_point) * scale
// After:  w = (Cast(int8 values) - (zero_point - 128)) * scale
// OpenCV 4 reads every uint8 constant as int8, less 128, and so would restore other weights.

#include "model/ops/weights.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

// Values that another node reads too, as with a tied table, stay as they are, so that they are stored once.
const Node* match_unsigned_weight(const Editor& editor, const Node& product) {
  const auto weight = product.is("Mul") ? folded_weight(editor, product.output(0)) : std::nullopt;
  if (!weight || weight->values->type() != ElementType::uint8) return nullptr;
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
    const Node* spread = editor.producer(difference->input(1), "Gather");
    return editor.set_constant_input(spread ? *spread : *difference, spread ? 0 : 1, stem + "_offset", zero_point);
  }
  const std::string offset = editor.add_constant(editor.graph_of(product), stem + "_offset", zero_point);
  editor.set_input(
      product, 0,
      editor.compute_before(product, {.op_type = "Sub", .inputs = {product.input(0), offset}}, stem + "_centred"));
}

}  // namespace

void sign_folded_weights(Model& model) {
  Editor editor(model);
  if (rewrite_each(editor, match_unsigned_weight, make_signed)) drop_dead_nodes(model);
}

}  // namespace onnxquant
