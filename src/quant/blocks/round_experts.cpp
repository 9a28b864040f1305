#include "quant/blocks/round_experts.h"

#include "base/error.h"
#include "model/ops/mixtures.h"
#include "model/tensor/convert.h"
#include "quant/blocks/layer_kernel.h"
#include "quant/blocks/round_matrix.h"

namespace onnxquant {
namespace {

constexpr std::size_t fewest_own_tokens = 128;

using TokenRows = std::vector<std::span<const float>>;

// Returns the tokens that each expert is fitted to.
std::vector<TokenRows> tokens_by_expert(const RoutedTokens& tokens, std::size_t experts, std::size_t width,
                                        std::int64_t chosen) {
  std::vector<TokenRows> rows(experts);
  TokenRows all;
  for (std::size_t window = 0; window < tokens.inputs.size(); ++window) {
    const std::span inputs = tokens.inputs[window].values<float>();
    for (std::size_t token = 0; token < inputs.size() / width; ++token) {
      const std::span scores = tokens.scores[window].values<float>().subspan(token * experts, experts);
      all.push_back(inputs.subspan(token * width, width));
      for (std::size_t expert = 0; expert < experts; ++expert) {
        if (std::ranges::count_if(scores, [&](float other) { return other > scores[expert]; }) < chosen)
          rows[expert].push_back(all.back());
      }
    }
  }
  const std::size_t borrowed = std::min(all.size(), 4 * fewest_own_tokens);
  for (TokenRows& own : rows) {
    if (own.size() >= fewest_own_tokens) continue;
    for (std::size_t at = 0; at < borrowed; ++at) own.push_back(all[at * all.size() / borrowed]);
  }
  return rows;
}

Tensor joined_rows(const TokenRows& rows, std::size_t width) {
  std::vector<float> values;
  for (const std::span<const float> row : rows) values.insert(values.end(), row.begin(), row.end());
  return Tensor::of({std::ssize(rows), static_cast<std::int64_t>(width)}, std::move(values));
}

// Takes the outputs of an expert's first matrix, and returns the inputs of its second.
Tensor swiglu(const Node& node, const Tensor& outputs, std::span<const float> bias) {
  const float limit = node.real("swiglu_limit", std::numeric_limits<float>::infinity());
  const float alpha = node.real("activation_alpha", 1);
  const float beta = node.real("activation_beta", 0);
  const std::span pairs = outputs.values<float>();
  std::vector<float> values(pairs.size() / 2);
  for (std::size_t at = 0; at < pairs.size(); at += 2) {
    const float gate = std::min(pairs[at] + bias[at % bias.size()], limit);
    const float linear = std::max(std::min(pairs[at + 1] + bias[(at + 1) % bias.size()], limit), -limit);
    values[at / 2] = gate / (1 + std::exp(-alpha * gate)) * (linear + beta);
  }
  return Tensor::of({outputs.shape()[0], outputs.shape()[1] / 2}, std::move(values));
}

WeightMatrix matrix_of_expert(WeightMatrix stack, std::size_t expert, std::size_t experts) {
  const std::size_t bytes = stack.stored.data().size() / experts;
  const Shape shape{static_cast<std::int64_t>(stack.outputs() / experts), static_cast<std::int64_t>(stack.inputs())};
  stack.stored = Tensor(stack.stored.type(), shape, stack.stored.data().slice(expert * bytes, bytes));
  return stack;
}

BlockWeight stacked(std::span<const BlockWeight> experts) {
  BlockWeight whole{experts.front().format, experts.front().inputs, experts.size() * experts.front().outputs};
  const BlockShapes shapes(whole.format, whole.inputs, whole.outputs);
  const auto join = [&](Tensor BlockWeight::* part, const Shape& shape) {
    std::string bytes;
    for (const BlockWeight& expert : experts) bytes += (expert.*part).data().text();
    whole.*part = Tensor((experts.front().*part).type(), shape, Buffer::own(std::move(bytes)));
  };
  join(&BlockWeight::values, shapes.values);
  join(&BlockWeight::scales, shapes.scales);
  join(&BlockWeight::zero_points, shapes.zero_points);
  return whole;
}

}  // namespace

std::array<BlockedMatrix, 2> round_experts(const GraphIndex& index, const SelectedMixture& mixture,
                                           const RoutedTokens& tokens, bool gptq, std::size_t threads) {
  const Node& node = *index.node_named(mixture.node);
  const auto& [first, second] = mixture.stacks;
  const std::size_t experts = second.outputs() / first.inputs();
  const std::vector<TokenRows> rows = tokens_by_expert(tokens, experts, first.inputs(), node.integer("k", 1));
  const Tensor* stored_bias = index.constant(node.input(expert_inputs[0] + 1));
  const std::vector<float> biases = stored_bias && stored_bias->size() == first.outputs()
                                        ? to_floats(*stored_bias)
                                        : std::vector<float>(first.outputs());
  const auto round = [&](const WeightMatrix& matrix, const Tensor& inputs) {
    const auto profile = with_context(fmt::format("node '{}' cannot be quantized", node.name), [&] {
      return inputs.size() == 0 ? std::nullopt
                                : profile_inputs({&inputs, 1}, matrix.inputs(), {.gptq = gptq, .threads = threads});
    });
    return round_matrix(matrix, mixture.format, profile ? &*profile : nullptr, threads);
  };

  std::array<std::vector<BlockWeight>, 2> rounded;
  for (std::size_t expert = 0; expert < experts; ++expert) {
    const WeightMatrix up = matrix_of_expert(first, expert, experts);
    Tensor inputs = joined_rows(rows[expert], up.inputs());
    const BlockWeight& weight = rounded[0].emplace_back(round(up, inputs));
    if (inputs.size() > 0) {
      const Tensor outputs = LayerKernel(up, &weight, /*is_lookup=*/false, threads).apply(inputs);
      inputs = swiglu(node, outputs, std::span(biases).subspan(expert * up.outputs(), up.outputs()));
    }
    rounded[1].push_back(round(matrix_of_expert(second, expert, experts), inputs));
  }
  return {BlockedMatrix{{node.name}, stacked(rounded[0]), expert_inputs[0]},
          BlockedMatrix{{node.name}, stacked(rounded[1]), expert_inputs[1]}};
}

}  // namespace onnxquant
