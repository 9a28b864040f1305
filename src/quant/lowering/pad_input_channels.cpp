// Before: Conv(DequantizeLinear(quantized image of 3 channels), DequantizeLinear(symmetric int8 filters))
// After:  the same on 4 channels: the quantized image is padded, and the filters hold zeros for the new channel
// ONNX Runtime's direct integer convolution needs a multiple of 4 channels. Without it, a network's first Conv takes
// three times as long.

#include <algorithm>

#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

constexpr std::int64_t colours = 3;

const Node* match_stem(const Editor& editor, const Node& node) {
  const Node* weight =
      node.is("Conv") && node.integer("group", 1) == 1 ? editor.producer(node.input(1), "DequantizeLinear") : nullptr;
  const Tensor* quantized = weight ? editor.constant(weight->input(0)) : nullptr;
  const Node* quantizer = quantized ? input_quantizer(editor, node) : nullptr;
  if (!quantizer || quantized->type() != ElementType::int8 || quantized->rank() != 4 ||
      quantized->shape()[1] != colours)
    return nullptr;
  const Tensor* zero_points = editor.constant(weight->input(2));
  const bool symmetric = zero_points && std::ranges::all_of(zero_points->values<std::int8_t>(),
                                                            [](std::int8_t zero_point) { return zero_point == 0; });
  const bool by_filter = symmetric && (zero_points->size() == 1 || weight->integer("axis", 1) == 0) &&
                         weight->integer("block_size", 0) == 0;
  const bool has_window = quantized->shape()[2] * quantized->shape()[3] > 1;
  return by_filter && has_window && editor.type(quantizer->input(2)).element == ElementType::uint8 &&
                 editor.rank(quantizer->input(2)) == 0U
             ? &node
             : nullptr;
}

Tensor with_fourth_channel(const Tensor& filters) {
  Shape shape = filters.shape();
  shape[1] = colours + 1;
  const auto plane = static_cast<std::size_t>(shape[2] * shape[3]);
  std::vector<std::int8_t> quantized;
  for (auto rest = filters.values<std::int8_t>(); !rest.empty(); rest = rest.subspan(colours * plane)) {
    std::ranges::copy(rest.first(colours * plane), std::back_inserter(quantized));
    quantized.resize(quantized.size() + plane);
  }
  return Tensor::of(std::move(shape), std::move(quantized));
}

void pad(Editor& editor, const Node& conv) {
  const Graph& graph = editor.graph_of(conv);
  Node input = *editor.producer(conv.input(0));
  const std::string pads =
      editor.add_constant(graph, conv.name + "_pads", Tensor::vector<std::int64_t>({0, 0, 0, 0, 0, 1, 0, 0}));
  input.inputs[0] =
      editor.compute_before(conv, {.op_type = "Pad", .inputs = {input.input(0), pads}}, input.input(0) + "_padded");
  editor.set_input(conv, 0, editor.compute_before(conv, std::move(input), conv.input(0) + "_padded"));

  Node weight = *editor.producer(conv.input(1));
  weight.inputs[0] =
      editor.add_constant(graph, weight.input(0) + "_padded", with_fourth_channel(*editor.constant(weight.input(0))));
  editor.set_input(conv, 1, editor.compute_before(conv, std::move(weight), conv.input(1) + "_padded"));
}

}  // namespace

void pad_input_channels(Editor& editor) { rewrite_each(editor, match_stem, pad); }

}  // namespace onnxquant
