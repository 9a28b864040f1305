// Before: y = Softmax(x), over the channels of an image or another axis that is not the last, even if a
//         Transpose before it has made that the last
// After:  e = Exp(x - ReduceMax(x));  y = e / ReduceSum(e)
// ONNX Runtime's Softmax transposes there and back, and takes three to five times as long as these.

#include "quant/lowering/builder.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

struct ChannelSoftmax {
  const Node* node = nullptr;
  const Node* transpose = nullptr;  // If there is one, `axis` is that of its input.
  std::int64_t axis = 0;
};

// The new nodes are fast only along long rows.
bool has_long_rows(const ValueType& type, std::int64_t axis) {
  constexpr std::int64_t shortest = 64;
  if (!type.shape || axis < 0 || axis >= std::ssize(*type.shape)) return false;
  std::int64_t row = 1;
  for (const Dim& dim : std::span(*type.shape).subspan(static_cast<std::size_t>(axis) + 1))
    row = dim.is_fixed() ? std::min(row * std::min(dim.size, shortest), shortest) : shortest;
  return row >= shortest;
}

std::optional<ChannelSoftmax> match_channel_softmax(const Editor& editor, const Node& node) {
  if (!node.is("Softmax")) return std::nullopt;
  const ValueType& type = editor.type(node.output(0));
  if (type.element != ElementType::float32 || !type.shape) return std::nullopt;
  std::int64_t axis = node.integer("axis", -1);
  if (axis < 0) axis += std::ssize(*type.shape);
  if (has_long_rows(type, axis)) return ChannelSoftmax{.node = &node, .axis = axis};
  const Node* transpose = editor.producer(node.input(0), "Transpose");
  const Shape order = transpose ? transpose->integers("perm") : Shape{};
  if (axis < 0 || axis >= std::ssize(order)) return std::nullopt;
  axis = order[static_cast<std::size_t>(axis)];
  return has_long_rows(editor.type(transpose->input(0)), axis) ? std::optional(ChannelSoftmax{&node, transpose, axis})
                                                               : std::nullopt;
}

void replace_softmax(Editor& editor, const ChannelSoftmax& found) {
  const auto& [node, transpose, axis] = found;
  const Builder add(editor, *node);
  const std::string& scores = (transpose ? transpose : node)->input(0);
  const std::string highest = add.reduce("highest", {.op_type = "ReduceMax", .inputs = {scores}}, axis);
  const std::string below = add.compute("below", {.op_type = "Sub", .inputs = {scores, highest}});
  const std::string odds = add.compute("odds", {.op_type = "Exp", .inputs = {below}});
  Node share{.op_type = "Div", .inputs = {odds, add.reduce("total", {.op_type = "ReduceSum", .inputs = {odds}}, axis)}};
  if (!transpose) return add.finish(std::move(share));
  Node turn = *transpose;
  turn.inputs = {add.compute("shares", std::move(share))};
  add.finish(std::move(turn));
}

}  // namespace

void spell_out_channel_softmax(Editor& editor) { rewrite_each(editor, match_channel_softmax, replace_softmax); }

}  // namespace onnxquant
