#include "quant/blocks/measure_cache.h"

#include <numbers>

#include "base/error.h"
#include "model/ops/attention.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// The largest magnitudes in each channel of the keys or of the values of one node.
class ChannelPeaks {
 public:
  ChannelPeaks(const GraphIndex& index, const Node& attention, std::size_t head_size, bool are_keys)
      : head_size_(head_size), peaks_(cached_heads(attention) * head_size), are_turned_(are_keys) {
    if (are_keys) partners_ = rotation_partners(index, attention, head_size);
  }

  // A rotary embedding turns two channels into each other, some pairs only over thousands of positions. What stays
  // the same is the length of the pair, and so both are given room for that.
  void add(const Tensor& cache) {
    const std::span values = cache.values<float>();
    const std::size_t per_head = values.size() / (peaks_.size() / head_size_);
    for (std::size_t first = 0; first < values.size(); first += head_size_) {
      const std::span row = values.subspan(first, head_size_);
      const std::span peaks = std::span(peaks_).subspan(first / per_head * head_size_, head_size_);
      for (std::size_t at = 0; at < head_size_; ++at) {
        const float other = partners_.empty() || partners_[at] == at ? 0 : row[partners_[at]];
        peaks[at] = std::max(peaks[at], std::hypot(row[at], other));
      }
    }
  }

  [[nodiscard]] std::vector<float> scales() const {
    // Other text has larger values, also in a channel that was all but idle here.
    constexpr float headroom = 1.25F;
    constexpr float least_share = 1.0F / 64;
    // If the pairs are unknown, any channel may come to hold the two largest of its head.
    const float share = are_turned_ && partners_.empty() ? std::numbers::sqrt2_v<float> : least_share;
    std::vector<float> scales;
    for (std::span rest = peaks_; !rest.empty(); rest = rest.subspan(head_size_)) {
      const float least = std::max(share * std::ranges::max(rest.first(head_size_)), 1e-20F);
      for (const float peak : rest.first(head_size_)) scales.push_back(std::max(peak, least) * headroom / 127);
    }
    return scales;
  }

 private:
  std::size_t head_size_;
  std::vector<float> peaks_;
  bool are_turned_;
  std::vector<std::size_t> partners_;
};

// Takes the windows through the float model, until each cache in `peaks` has been seen.
void find_peaks(const BlockJob& job, std::span<const TokenIds> windows, std::map<std::string, ChannelPeaks>& peaks) {
  const Executor& executor = *job.executor;
  std::set<std::string> watched;
  for (const auto& entry : peaks) watched.insert(entry.first);
  const LayerWalk walk(*job.model, *job.decoder, job.matrices, executor, watched);
  std::vector<Feed> states = start_windows(walk, windows, executor.threads);
  for (std::size_t level = 0;; ++level) {
    for (const Feed& state : states) {
      for (const auto& [name, tensor] : state) {
        if (!peaks.contains(name)) continue;
        if (!all_finite(tensor)) fail("'{}' holds NaN or infinity in the float model.", name);
        peaks.at(name).add(tensor);
        watched.erase(name);
      }
    }
    executor.log->progress("Measuring the cache", peaks.size() - watched.size(), peaks.size());
    if (watched.empty()) break;
    if (level == walk.levels())
      fail("the cache '{}' cannot be measured, since the logits do not depend on it.", *watched.begin());
    pass_level(walk, level, kernels_of(job, walk, level, {}), states, executor.threads);
  }
}

}  // namespace

CacheScales measure_cache(const BlockJob& job, std::span<const TokenIds> windows) {
  const GraphIndex index(*job.model);
  const std::vector<const Node*> attentions = find_cached_attentions(index);
  std::map<std::string, ChannelPeaks> peaks;
  for (const Node* attention : attentions) {
    for (const std::size_t part : {0U, 1U}) {
      const std::string& present = attention->output(present_output + part);
      const std::size_t head_size = job.decoder->head_size_of(attention->input(past_input + part));
      if (head_size == 0) fail("--kv-cache: the cache of '{}' does not have the size of a head last.", attention->name);
      peaks.try_emplace(present, index, *attention, head_size, part == 0);
    }
  }

  if (std::ranges::any_of(attentions,
                          [&](const Node* node) { return job.recipe->filter.exclusion(*node).has_value(); }))
    job.executor->log->warn(
        "The exclusions do not apply to the cache, since onnxruntime-genai takes one type for all layers.");
  if (!windows.empty()) find_peaks(job, windows, peaks);

  CacheScales scales;
  for (const Node* attention : attentions) {
    for (const std::size_t part : {0U, 1U})
      scales[attention->name].at(part) = peaks.at(attention->output(present_output + part)).scales();
  }
  return scales;
}

}  // namespace onnxquant
