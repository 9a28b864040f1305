#include "quant/blocks/round_in_order.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/system.h"
#include "base/parallel.h"
#include "model/tensor/convert.h"
#include "quant/blocks/round_experts.h"
#include "quant/blocks/round_matrix.h"

namespace onnxquant {
namespace {

// The results for a larger model wait on disk until they are written.
constexpr std::uint64_t most_source_bytes = std::uint64_t{256} << 20U;

// Returns the matrices whose last layer is at `level`, by that layer's input. Tables come under the empty name.
std::map<std::string, std::vector<std::size_t>> due_matrices(const LayerWalk& walk, std::size_t level) {
  std::map<std::size_t, std::string> inputs;
  for (const LayerWalk::Layer& layer : walk.layers(level)) inputs[layer.matrix] = layer.is_lookup ? "" : layer.input;
  for (std::size_t later = level + 1; later < walk.levels(); ++later) {
    for (const LayerWalk::Layer& layer : walk.layers(later)) inputs.erase(layer.matrix);
  }
  std::map<std::string, std::vector<std::size_t>> groups;
  for (const auto& [matrix, input] : inputs) groups[input].push_back(matrix);
  return groups;
}

std::optional<InputProfile> profile_of(const BlockJob& job, std::span<const std::size_t> group,
                                       std::span<const Tensor> tensors) {
  if (tensors.empty()) return std::nullopt;
  const WeightMatrix& first = job.matrices[group.front()];
  const bool is_tied =
      std::ranges::any_of(group, [&](std::size_t matrix) { return !job.matrices[matrix].lookups.empty(); });
  return with_context(fmt::format("node '{}' cannot be quantized", first.matmuls.front()), [&] {
    return profile_inputs(tensors, first.inputs(), {job.recipe->gptq, is_tied, job.executor->threads});
  });
}

RoutedTokens tokens_of(const LayerWalk::Routing& routing, std::span<const Feed> states) {
  RoutedTokens tokens;
  for (const Feed& state : states) {
    tokens.inputs.push_back(state.at(routing.input));
    tokens.scores.push_back(state.at(routing.scores));
  }
  return tokens;
}

// Holds the results, and shows how far the work has come. A matrix counts by its size.
class RoundedMatrices {
 public:
  explicit RoundedMatrices(const BlockJob& job) : job_(&job) {
    if (weight_bytes(*job.model) > most_source_bytes) spill_.emplace();
    for (const WeightMatrix& matrix : job.matrices) total_ += work_of(matrix);
    for (const SelectedMixture& mixture : job.mixtures) total_ += work_of(mixture);
    job.executor->log->progress(stage, 0, total_);
  }

  void add_experts(const GraphIndex& index, const SelectedMixture& mixture, const RoutedTokens& tokens) {
    for (BlockedMatrix& matrix : round_experts(index, mixture, tokens, job_->recipe->gptq, job_->executor->threads)) {
      put_away(matrix.weight);
      experts_.push_back(std::move(matrix));
    }
    job_->executor->log->progress(stage, done_ += work_of(mixture), total_);
  }

  void add(std::size_t matrix, BlockWeight weight) {
    put_away(weight);
    weights_[matrix] = std::move(weight);
    job_->executor->log->progress(stage, done_ += work_of(job_->matrices[matrix]), total_);
  }

  [[nodiscard]] const std::map<std::size_t, BlockWeight>& weights() const { return weights_; }
  [[nodiscard]] const std::vector<BlockedMatrix>& experts() const { return experts_; }

 private:
  void put_away(BlockWeight& weight) {
    if (!spill_) return;
    for (Tensor* part : {&weight.values, &weight.scales, &weight.zero_points}) *part = spilled(*part, *spill_);
    for (BlockWeight& front : weight.front) put_away(front);
  }

  static constexpr std::string_view stage = "Rounding weights";
  // A table takes far less time for its size, since no level follows it.
  static std::size_t work_of(const WeightMatrix& matrix) {
    return 1 + (matrix.stored.size() >> (matrix.lookups.empty() ? 20U : 23U));
  }

  static std::size_t work_of(const SelectedMixture& mixture) {
    return work_of(mixture.stacks[0]) + work_of(mixture.stacks[1]);
  }

  const BlockJob* job_;
  std::vector<BlockedMatrix> experts_;
  std::optional<SpillFile> spill_;
  std::map<std::size_t, BlockWeight> weights_;
  std::size_t done_ = 0;
  std::size_t total_ = 0;
};

}  // namespace

void round_group(const BlockJob& job, std::span<const std::size_t> group, std::span<const Tensor> inputs,
                 std::span<const BlockFormat> formats, const RoundedVisitor& visit, const WeightSource& source) {
  std::optional<InputProfile> profile = profile_of(job, group, inputs);
  const InputProfile* seen = profile ? &*profile : nullptr;
  std::vector<ErrorModel> models;
  std::vector<BlockFormat> own_formats;
  for (const std::size_t matrix : group) {
    models.emplace_back(job.matrices[matrix], seen);
    own_formats.push_back(formats[matrix]);
  }
  if (profile && job.recipe->smooth) {
    profile->input_factors = choose_input_factors(*profile, models, own_formats, job.matrices[group.front()].type,
                                                  job.rounds_inputs(own_formats.front()));
  }
  for (std::size_t at = 0; const std::size_t matrix : group) {
    const WeightMatrix weights = source && seen && job.recipe->gptq ? source(matrix, *seen) : job.matrices[matrix];
    visit(matrix, round_matrix(weights, formats[matrix], seen, job.executor->threads), models[at++],
          profile ? profile->input_factors : std::span<const float>{});
  }
}

void round_level(const BlockJob& job, const LayerWalk& walk, std::size_t level, const BothStates& states,
                 std::span<const BlockFormat> formats, const RoundedVisitor& visit) {
  // A matrix with several readers cannot suit them all. The last level has the head, whose outputs would fill the
  // memory.
  const auto source = [&](std::size_t at, const InputProfile& profile) {
    const WeightMatrix& matrix = job.matrices[at];
    if (states.exact.empty() || level + 1 == walk.levels() || matrix.matmuls.size() + matrix.lookups.size() > 1)
      return matrix;
    return following_float(matrix, *std::ranges::find(walk.layers(level), at, &LayerWalk::Layer::matrix), states,
                           profile, job.executor->threads);
  };
  for (const auto& [input, group] : due_matrices(walk, level)) {
    std::vector<Tensor> inputs;
    for (const Feed& state : input.empty() ? states.rounded.first(0) : states.rounded)
      inputs.push_back(state.at(input));
    round_group(job, group, inputs, formats, visit, source);
  }
}

std::vector<LayerKernel> kernels_of(const BlockJob& job, const LayerWalk& walk, std::size_t level,
                                    const std::map<std::size_t, BlockWeight>& rounded) {
  std::vector<LayerKernel> kernels;
  for (const LayerWalk::Layer& layer : walk.layers(level)) {
    const BlockWeight* weight = rounded.contains(layer.matrix) ? &rounded.at(layer.matrix) : nullptr;
    kernels.emplace_back(job.matrices[layer.matrix], weight, layer.is_lookup, job.executor->threads);
    if (!weight) continue;
    for (const Tensor* part : {&weight->values, &weight->scales, &weight->zero_points}) release_if_mapped(part->data());
  }
  return kernels;
}

std::vector<Feed> start_windows(const LayerWalk& walk, std::span<const TokenIds> windows, std::size_t threads) {
  std::vector<Feed> states(windows.size());
  parallel_for(states.size(), threads, [&](std::size_t at) { states[at] = walk.start(windows[at]); });
  return states;
}

void pass_level(const LayerWalk& walk, std::size_t level, std::span<const LayerKernel> kernels, std::span<Feed> states,
                std::size_t threads) {
  parallel_for(states.size(), threads, [&](std::size_t at) {
    states[at] = walk.pass(level, std::move(states[at]),
                           [&](std::size_t layer) -> const LayerKernel& { return kernels[layer]; });
    walk.put_away(states[at], states.size());
  });
}

std::vector<std::string> identities_of(const BlockJob& job, std::span<const BlockFormat> formats) {
  constexpr std::size_t at_once = 256;
  std::vector<std::string> identities(job.matrices.size());
  job.executor->for_count(identities.size(), "Comparing weights", [&](std::size_t at) {
    const WeightMatrix& matrix = job.matrices[at];
    std::string hash;
    for (std::size_t first = 0; first < matrix.outputs(); first += at_once)
      hash += stable_hash(Buffer::own(read_outputs(matrix, first, std::min(at_once, matrix.outputs() - first))).text());
    identities[at] = fmt::format("{} {} {} {} {}", hash, matrix.inputs(), name_of(matrix.type), to_string(formats[at]),
                                 formats[at].symmetric);
  });
  return identities;
}

std::vector<BlockedMatrix> round_in_order(const BlockJob& job, std::span<const BlockFormat> formats,
                                          std::span<const TokenIds> windows) {
  const std::size_t threads = job.executor->threads;
  const GraphIndex index(*job.model);
  std::vector<SelectedMixture> mixtures(job.mixtures.begin(), job.mixtures.end());
  for (std::size_t at = 0; const BlockFormat& format : formats.subspan(job.matrices.size()))
    mixtures[at++].format = format;
  RoundedMatrices rounded(job);
  if (!windows.empty()) {
    const LayerWalk walk(*job.model, *job.decoder, job.matrices, *job.executor);
    std::vector<Feed> states = start_windows(walk, windows, threads);
    std::vector<Feed> exact = job.recipe->has_budget && job.recipe->gptq ? states : std::vector<Feed>{};
    const auto round_mixtures = [&](std::size_t level) {
      for (const LayerWalk::Routing& routing : walk.mixtures(level)) {
        const auto mixture = std::ranges::find(mixtures, routing.node, &SelectedMixture::node);
        if (mixture == mixtures.end()) continue;
        rounded.add_experts(index, *mixture, tokens_of(routing, states));
        mixtures.erase(mixture);
      }
    };
    round_mixtures(0);
    for (std::size_t level = 0; level < walk.levels(); ++level) {
      round_level(
          job, walk, level, {states, exact}, formats,
          [&](std::size_t matrix, BlockWeight weight, const auto&...) { rounded.add(matrix, std::move(weight)); });
      if (level + 1 == walk.levels() && walk.mixtures(level + 1).empty()) break;
      pass_level(walk, level, kernels_of(job, walk, level, rounded.weights()), states, threads);
      if (!exact.empty()) pass_level(walk, level, kernels_of(job, walk, level, {}), exact, threads);
      round_mixtures(level + 1);
    }
  }
  std::vector<BlockedMatrix> result;
  for (std::size_t at = 0; at < job.matrices.size(); ++at) {
    if (!rounded.weights().contains(at)) rounded.add(at, round_matrix(job.matrices[at], formats[at], nullptr, threads));
    result.push_back(with_readers(job.matrices[at], rounded.weights().at(at)));
  }
  for (const SelectedMixture& unreached : mixtures) rounded.add_experts(index, unreached, {});
  result.insert(result.end(), rounded.experts().begin(), rounded.experts().end());
  return result;
}

}  // namespace onnxquant
