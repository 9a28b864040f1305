// Before: Conv(x, W, b) -> k * y + c, with constants k and c for each output channel; likewise ConvTranspose and Gemm
// After:  Conv(x, W * k, b * k + c)
// The second node is an Add, Sub, Mul or Div with a constant, or a BatchNormalization, for which
// k = gamma / sqrt(var + epsilon) and c = beta - mean * k.

#include <Eigen/Core>

#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/passes/match.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

using Channels = Eigen::ArrayXf;

struct Affine {
  Channels factor;
  Channels offset;
};

struct FoldableAffine {
  const Node* weighted;
  const Node* follower;
  Affine affine;
};

Channels to_channels(const Tensor& tensor, Eigen::Index channels) {
  const auto values = tensor.values<float>();
  if (values.size() == 1) return Channels::Constant(channels, values[0]);
  return Eigen::Map<const Channels>(values.data(), channels);
}

std::optional<Affine> batch_norm_affine(const Editor& editor, const Node& norm, std::int64_t channels) {
  if (norm.outputs.size() != 1 || norm.integer("training_mode", 0) != 0) return std::nullopt;
  std::vector<Channels> given;
  for (std::size_t input = 1; input <= 4; ++input) {
    const Tensor* tensor = editor.float_constant(norm.input(input));
    if (!tensor || tensor->shape() != Shape{channels}) return std::nullopt;
    given.push_back(to_channels(*tensor, channels));
  }
  const Channels factor = given[0] / (given[3] + norm.real("epsilon", 1e-5F)).sqrt();
  return Affine{.factor = factor, .offset = given[1] - given[2] * factor};
}

// Whether broadcasting `constant` against a tensor of rank `rank` varies along axis 1 alone, and adds no axis.
bool varies_by_channel(const Tensor& constant, std::size_t rank, std::int64_t channels) {
  if (constant.rank() > rank) return false;
  if (constant.size() == 1) return true;
  return constant.rank() + 1 >= rank && std::cmp_equal(constant.size(), channels) &&
         constant.shape()[constant.rank() + 1 - rank] == channels;
}

std::optional<Affine> arithmetic_affine(const Editor& editor, const Node& node, const std::string& input,
                                        std::size_t rank, std::int64_t channels) {
  const Tensor* constant = editor.float_constant(other_input(node, input));
  if (!constant || !varies_by_channel(*constant, rank, channels)) return std::nullopt;
  const Channels value = to_channels(*constant, channels);
  const Channels zero = Channels::Zero(channels);
  const Channels one = Channels::Ones(channels);
  if (node.is("Add")) return Affine{.factor = one, .offset = value};
  if (node.is("Mul")) return Affine{.factor = value, .offset = zero};
  if (node.is("Sub") && node.input(0) == input) return Affine{.factor = one, .offset = -value};
  if (node.is("Div") && node.input(0) == input) return Affine{.factor = value.inverse(), .offset = zero};
  return std::nullopt;
}

std::optional<FoldableAffine> match_affine(const Editor& editor, const Node& node) {
  if (role_of(node) != Role::weighted || node.is("MatMul")) return std::nullopt;
  const Tensor* weight = editor.float_constant(node.input(1));
  const Node* follower = editor.sole_consumer(node.output(0));
  const auto layout = weight_layout(editor, node);
  if (!weight || !follower || !layout || (!layout->bias && !node.input(2).empty()) || node.real("beta", 1) != 1) {
    return std::nullopt;
  }
  const std::int64_t channels = output_channels(node, *weight).value_or(0);
  if (channels <= 0 || weight->shape()[0] % std::max<std::int64_t>(node.integer("group", 1), 1) != 0)
    return std::nullopt;

  const bool is_norm = follower->is("BatchNormalization");
  auto affine = is_norm ? batch_norm_affine(editor, *follower, channels)
                        : arithmetic_affine(editor, *follower, node.output(0), weight->rank(), channels);
  if (!affine || !affine->factor.allFinite() || !affine->offset.allFinite()) return std::nullopt;
  // A copy of a shared weight costs more than one multiplication saves.
  if (!is_norm && !(affine->factor == 1).all() && editor.uses(node.input(1)).size() > 1) return std::nullopt;
  return FoldableAffine{.weighted = &node, .follower = follower, .affine = std::move(*affine)};
}

Tensor scale_channels(const Node& node, const Tensor& weight, const Channels& factor) {
  // Each layout is (groups, inputs of a group, channels of a group, taps), with some of these 1.
  const bool channels_first = node.is("Conv") || node.integer("transB", 0) != 0;
  const std::int64_t groups = channels_first ? 1 : node.integer("group", 1);
  const std::int64_t rows = channels_first ? 1 : weight.shape()[0];
  const std::int64_t channels = factor.size() / groups;
  const std::int64_t taps = static_cast<std::int64_t>(weight.size()) / (rows * channels);

  std::vector<float> result(weight.size());
  const Eigen::Map<const Eigen::ArrayXXf> source(weight.values<float>().data(), taps, rows * channels);
  Eigen::Map<Eigen::ArrayXXf> target(result.data(), taps, rows * channels);
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto group_factor = factor.segment(row / (rows / groups) * channels, channels).transpose();
    target.middleCols(row * channels, channels) = source.middleCols(row * channels, channels).rowwise() * group_factor;
  }
  return Tensor::of(weight.shape(), std::move(result));
}

void fold_into_producer(Editor& editor, const FoldableAffine& match) {
  const Node& node = *match.weighted;
  const auto& [factor, offset] = match.affine;
  if (!(factor == 1).all()) {
    editor.set_constant_input(node, 1, node.input(1), scale_channels(node, *editor.constant(node.input(1)), factor));
  }
  const Tensor* old_bias = editor.constant(node.input(2));
  const Channels bias = old_bias ? Channels(to_channels(*old_bias, factor.size()) * factor + offset) : offset;
  editor.set_constant_input(node, 2, node.name + "_bias", Tensor::vector<float>({bias.begin(), bias.end()}));
  editor.remove(*match.follower);
  editor.rename_result(node.output(0), match.follower->output(0));
}

}  // namespace

bool fold_channel_affine(Editor& editor) { return rewrite_each(editor, match_affine, fold_into_producer); }

}  // namespace onnxquant
