// Before: Gemm(x, W, b) with alpha, beta, and b a scalar or a row
// After:  Gemm(x, alpha * W, beta * b), with b a vector of one value for each column
// A bias can only be quantized to int32 in this form.

#include "model/ops/weights.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

struct ScaledGemm {
  const Node* gemm;
  std::int64_t columns;
  bool fold_bias;
};

std::optional<ScaledGemm> match_scaled_gemm(const Editor& editor, const Node& node) {
  const Tensor* weight = node.is("Gemm") ? editor.float_constant(node.input(1)) : nullptr;
  const auto columns = weight ? output_channels(node, *weight) : std::nullopt;
  if (!columns) return std::nullopt;
  const Tensor* bias = editor.float_constant(node.input(2));
  const bool same_in_each_row =
      bias && (bias->size() == 1 || bias->shape() == Shape{1, *columns} || bias->shape() == Shape{*columns});
  const bool fold_bias = same_in_each_row && (bias->shape() != Shape{*columns} || node.real("beta", 1) != 1);
  if (!fold_bias && node.real("alpha", 1) == 1) return std::nullopt;
  return ScaledGemm{.gemm = &node, .columns = *columns, .fold_bias = fold_bias};
}

// Multiplies `tensor` by `factor`. A tensor with a single value is repeated to fill `shape`.
Tensor scaled(const Tensor& tensor, float factor, Shape shape) {
  const auto source = tensor.values<float>();
  std::vector<float> values(element_count(shape));
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = factor * source[source.size() == 1 ? 0 : at];
  return Tensor::of(std::move(shape), std::move(values));
}

void fold_scales(Editor& editor, const ScaledGemm& match) {
  const Node& node = *match.gemm;
  if (const float alpha = node.real("alpha", 1); alpha != 1) {
    const Tensor& weight = *editor.constant(node.input(1));
    editor.set_constant_input(node, 1, node.input(1), scaled(weight, alpha, weight.shape()));
  }
  if (match.fold_bias) {
    const Tensor& bias = *editor.constant(node.input(2));
    editor.set_constant_input(node, 2, node.input(2), scaled(bias, node.real("beta", 1), {match.columns}));
  }
  Node plain = node;
  plain.erase("alpha");
  if (match.fold_bias) plain.erase("beta");
  editor.replace(node, std::move(plain));
}

}  // namespace

bool fold_gemm_scales(Editor& editor) { return rewrite_each(editor, match_scaled_gemm, fold_scales); }

}  // namespace onnxquant
