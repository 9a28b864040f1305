// Before: y = MatMul(x, DequantizeLinear(W)), with an 8-bit W and x in float; likewise Gemm, and Conv along one axis
// After:  m = the largest magnitude in each row of x;  y = MatMul(Q/DQ(x / m), DequantizeLinear(W)) * m
// The quotient lies between -1 and 1, so it needs no calibrated range. A Conv first gets a row for each of its windows,
// since no integer Conv has a float output.

#include <limits>

#include "quant/lowering/builder.h"
#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"
#include "quant/placement/row_scales.h"

namespace onnxquant {
namespace {

// Returns a Conv's input as (batch, windows, taps * channels).
std::string windows_of(const Builder& add, std::int64_t channels, std::int64_t taps) {
  const Node& conv = add.anchor();
  const std::int64_t dilation = conv.integers("dilations", {1}).at(0);
  std::string rows = add.compute("steps", transpose_of(conv.input(0), {0, 2, 1}));
  // ONNX Runtime would move the Transpose behind all that follows, which is far slower along the other axis.
  rows = add.compute("kept", {.op_type = "Reshape", .inputs = {rows, add.numbers("shape", {0, 0, channels})}});
  if (const Shape pads = conv.integers("pads", {0, 0}); pads != Shape{0, 0}) {
    const std::string all = add.numbers("pads", {0, pads.at(0), 0, 0, pads.at(1), 0});
    rows = add.compute("padded", {.op_type = "Pad", .inputs = {rows, all}});
  }
  Node join{.op_type = "Concat"};
  join.set("axis", std::int64_t{2});
  const std::string axis = add.numbers("axis", {1});
  const std::string stride = add.numbers("stride", conv.integers("strides", {1}));
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    const std::int64_t end = tap + 1 < taps ? (tap + 1 - taps) * dilation : std::numeric_limits<std::int32_t>::max();
    join.inputs.push_back(add.compute(
        "tap", {.op_type = "Slice",
                .inputs = {rows, add.numbers("start", {tap * dilation}), add.numbers("end", {end}), axis, stride}}));
  }
  return add.compute("windows", std::move(join));
}

// Turns filters of (outputs, channels, taps) into (taps * channels, outputs). Neighbouring channels stay neighbours, so
// the pairs that x86 kernels add are the same.
Tensor filters_as_matrix(const Tensor& filters) {
  const Shape& shape = filters.shape();
  const auto outputs = static_cast<std::size_t>(shape[0]);
  const auto channels = static_cast<std::size_t>(shape[1]);
  const auto taps = static_cast<std::size_t>(shape[2]);
  const std::span old = filters.data().bytes();
  std::vector<std::byte> values(old.size());
  for (std::size_t at = 0; at < old.size(); ++at)
    values[(((at % taps * channels) + (at / taps % channels)) * outputs) + (at / taps / channels)] = old[at];
  return {filters.type(), {shape[2] * shape[1], shape[0]}, Buffer::own(std::move(values))};
}

void conv_as_matmul(Editor& editor, const Node& conv) {
  const Builder add(editor, conv);
  Node weight = *editor.producer(conv.input(1));
  const Tensor filters = *editor.constant(weight.input(0));
  weight.inputs[0] = add.constant("matrix", filters_as_matrix(filters));
  weight.set("axis", std::int64_t{1});
  weight.name.clear();
  follow_with(editor, conv, transpose_of("", {0, 2, 1}), "_by_step");
  if (!conv.input(2).empty()) follow_with(editor, conv, {.op_type = "Add", .inputs = {"", conv.input(2)}}, "_product");
  editor.replace(conv, {.op_type = "MatMul",
                        .inputs = {windows_of(add, filters.shape()[1], filters.shape()[2]),
                                   add.compute("weight", std::move(weight))},
                        .outputs = conv.outputs,
                        .name = conv.name,
                        .rest = conv.rest});
}

// Returns the largest magnitude in each row. Two reductions take less time than an Abs, which writes a copy.
std::string row_peaks(const Builder& add, std::int64_t last) {
  const std::string& input = add.anchor().input(0);
  const std::string high = add.reduce("high", {.op_type = "ReduceMax", .inputs = {input}}, last);
  const std::string low = add.reduce("low", {.op_type = "ReduceMin", .inputs = {input}}, last);
  const std::string depth = add.compute("depth", {.op_type = "Neg", .inputs = {low}});
  const std::string least = add.constant("least_peak", Tensor::scalar(least_row_peak));
  return add.compute("peaks", {.op_type = "Max", .inputs = {high, depth, least}});
}

std::string rounded_quotient(const Builder& add, const std::string& peaks, bool is_signed) {
  const std::string scale = add.constant("step", Tensor::scalar(1 / row_levels));
  const std::string zero =
      add.constant("zero_point", is_signed ? Tensor::scalar(std::int8_t{0}) : Tensor::scalar(std::uint8_t{128}));
  const std::string quotient = add.compute("rows", {.op_type = "Div", .inputs = {add.anchor().input(0), peaks}});
  const std::string bytes = add.compute("quantized", {.op_type = "QuantizeLinear", .inputs = {quotient, scale, zero}});
  return add.compute("rounded", {.op_type = "DequantizeLinear", .inputs = {bytes, scale, zero}});
}

}  // namespace

void scale_rows(Editor& editor, std::span<const std::string> layers, bool is_signed) {
  // Layers that read one tensor share its peaks and its rounded quotient.
  std::map<std::pair<const Graph*, std::string>, std::array<std::string, 2>> shared;
  const HashSet<std::string> wanted(layers.begin(), layers.end());
  for (const Node* node : all_nodes(editor.model().graph)) {
    // A simulation has rounded its weights in place.
    if (!wanted.contains(node->name) || !editor.producer(node->input(1), "DequantizeLinear")) continue;
    if (node->is("Conv")) conv_as_matmul(editor, *node);
    as_matmul(editor, match_matmul(editor, *node).value());
    auto& [peaks, rounded] = shared[{&editor.graph_of(*node), node->input(0)}];
    if (peaks.empty()) {
      // Earlier releases of ONNX Runtime ignore a negative axis if there are no rows.
      peaks = row_peaks({editor, *node}, static_cast<std::int64_t>(editor.rank(node->input(0)).value_or(0)) - 1);
      rounded = rounded_quotient({editor, *node}, peaks, is_signed);
    }
    editor.set_input(*node, 0, rounded);
    follow_with(editor, *node, {.op_type = "Mul", .inputs = {"", peaks}}, "_unscaled");
  }
}

}  // namespace onnxquant
