// Before: DequantizeLinear -> BatchNormalization -> QuantizeLinear
// After:  the same around a depthwise 1x1 Conv, with a scale for each channel that makes its weight exact
// QNN runs a BatchNormalization only with one 8-bit scale for all its factors, which loses the small ones.

#include <algorithm>
#include <cmath>

#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

// A graph output keeps its name and shape after the Q/DQ nodes, and any other tensor before them.
std::size_t rank_of_result(const Editor& editor, const Node& norm) {
  std::string name = norm.output(0);
  for (int step = 0; step < 2 && !editor.rank(name) && !editor.uses(name).empty(); ++step)
    name = editor.uses(name).front().node->output(0);
  return editor.rank(name).value_or(0);
}

const Node* match_quantized_norm(const Editor& editor, const Node& node) {
  const Node* source = node.is("BatchNormalization") ? editor.producer(node.input(0), "DequantizeLinear") : nullptr;
  const Node* reader = editor.sole_consumer(node.output(0));
  if (!source || !reader || !reader->is("QuantizeLinear") || node.outputs.size() != 1) return nullptr;
  const bool is_constant = std::ranges::all_of(std::span(node.inputs).subspan(1), [&](const std::string& name) {
    return editor.float_constant(name) && editor.rank(name) == 1U;
  });
  const std::size_t rank = rank_of_result(editor, node);
  return is_constant && editor.float_constant(source->input(1)) && rank > 2 ? &node : nullptr;
}

void replace_by_conv(Editor& editor, const Node& norm) {
  constexpr double largest_bias = 0x1p30;
  const auto values = [&](std::size_t input) { return editor.constant(norm.input(input))->values<float>(); };
  const double input_scale = editor.constant(editor.producer(norm.input(0))->input(1))->values<float>()[0];
  std::vector<std::int8_t> weights;
  std::vector<std::int32_t> biases;
  std::vector<float> weight_scales;
  std::vector<float> bias_scales;
  for (std::size_t channel = 0; channel < values(1).size(); ++channel) {
    const double factor = values(1)[channel] / std::sqrt(double{values(4)[channel]} + norm.real("epsilon", 1e-5F));
    const double offset = values(2)[channel] - (factor * values(3)[channel]);
    // The weight is as large as the bias's range allows, and the target takes no scale below 0.0001 / 255.
    const double least_scale = std::max(std::abs(offset) / largest_bias / input_scale, 4e-7);
    const double level = std::min(std::floor(std::abs(factor) / least_scale), 127.0);
    weight_scales.push_back(static_cast<float>(level > 0 ? std::abs(factor) / level : least_scale));
    weights.push_back(static_cast<std::int8_t>(std::copysign(level, factor)));
    bias_scales.push_back(static_cast<float>(input_scale) * weight_scales.back());
    biases.push_back(static_cast<std::int32_t>(std::round(offset / bias_scales.back())));
  }

  const auto dequantized = [&](const std::string& stem, const Tensor& stored, std::vector<float> scales, Tensor zeros) {
    const Graph& graph = editor.graph_of(norm);
    Node node{.op_type = "DequantizeLinear",
              .inputs = {editor.add_constant(graph, stem + "_quantized", stored),
                         editor.add_constant(graph, stem + "_scale", Tensor::vector(std::move(scales))),
                         editor.add_constant(graph, stem + "_zero_point", std::move(zeros))}};
    node.set("axis", std::int64_t{0});
    return editor.compute_before(norm, std::move(node), stem + "_dequantized");
  };
  const std::size_t channels = weights.size();
  Shape shape(rank_of_result(editor, norm), 1);
  shape[0] = std::ssize(weights);
  Node conv{.op_type = "Conv", .inputs = {norm.input(0)}, .outputs = norm.outputs};
  conv.name = norm.name;
  conv.set("group", shape[0]);
  conv.inputs.push_back(dequantized(norm.name + "_weight", Tensor::of(shape, weights), weight_scales,
                                    Tensor::vector(std::vector<std::int8_t>(channels))));
  conv.inputs.push_back(dequantized(norm.name + "_bias", Tensor::vector(biases), bias_scales,
                                    Tensor::vector(std::vector<std::int32_t>(channels))));
  editor.replace(norm, std::move(conv));
}

}  // namespace

void batch_norms_as_convs(Editor& editor) { rewrite_each(editor, match_quantized_norm, replace_by_conv); }

}  // namespace onnxquant
