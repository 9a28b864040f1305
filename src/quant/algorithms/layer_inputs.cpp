#include "quant/algorithms/layer_inputs.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/random.h"

namespace onnxquant {
namespace {

constexpr std::int64_t in_padding = -1;

// Returns the offset in the input tensor of the first channel of one tap of one window, or `in_padding`.
std::int64_t offset_of(std::span<const Sweep> sweeps, std::int64_t channels, std::int64_t window, std::int64_t tap) {
  std::int64_t offset = 0;
  std::int64_t plane = 1;
  for (const auto& sweep : std::views::reverse(sweeps)) {
    const std::int64_t at =
        sweep.first + (window % sweep.positions * sweep.stride) + (tap % sweep.taps * sweep.dilation);
    if (at < 0 || at >= sweep.size) return in_padding;
    offset += at * plane;
    plane *= sweep.size;
    window /= sweep.positions;
    tap /= sweep.taps;
  }
  return offset + (window * channels * plane);
}

}  // namespace

LayerInputs::LayerInputs(Node node, const Filters& filters, std::size_t per_sample, std::shared_ptr<SpillFile> spill)
    : node_(std::move(node)),
      kernel_(filters.weight->shape().begin() + 2, filters.weight->shape().end()),
      channels_(filters.all_inputs()),
      per_sample_(per_sample),
      spill_(std::move(spill)) {}

void LayerInputs::add(std::size_t sample, std::span<const float> values, const Shape& shape) {
  if (values.empty()) return;
  std::unique_lock lock(mutex_);
  std::vector<Block>& blocks = samples_[sample];
  lock.unlock();
  std::size_t wanted = per_sample_;
  for (const Block& block : blocks) wanted -= block.vectors;

  const std::vector<Sweep> sweeps = sweeps_of(node_, kernel_, shape);
  const std::size_t plane = element_count(std::span(shape).last(kernel_.size()));
  const std::size_t taps = element_count(kernel_);
  std::size_t windows = values.size() / plane / channels_;
  for (const Sweep& sweep : sweeps) windows *= static_cast<std::size_t>(sweep.positions);
  wanted = std::min(wanted, windows);
  if (wanted == 0) return;

  // The windows are divided into `wanted` equal stretches, and a random one is taken from each.
  Random random(sample);
  std::vector<std::int64_t> offsets(taps * wanted);
  for (std::size_t vector = 0; vector < wanted; ++vector) {
    const std::size_t first = vector * windows / wanted;
    const auto window = static_cast<std::int64_t>(first + random.below(((vector + 1) * windows / wanted) - first));
    for (std::size_t tap = 0; tap < taps; ++tap)
      offsets[(tap * wanted) + vector] =
          offset_of(sweeps, static_cast<std::int64_t>(channels_), window, static_cast<std::int64_t>(tap));
  }
  Block& block =
      blocks.emplace_back(Block{.vectors = wanted, .values = std::vector<std::uint16_t>(channels_ * offsets.size())});
  for (std::size_t channel = 0; channel < channels_; ++channel) {
    std::ranges::transform(
        offsets, &block.values[channel * offsets.size()], [start = &values[channel * plane]](std::int64_t offset) {
          return static_cast<std::uint16_t>(
              offset == in_padding ? 0 : (std::bit_cast<std::uint32_t>(start[offset]) + 0x8000U) >> 16U);
        });
  }
  if (!spill_) return;
  const std::vector<std::uint16_t> spilled = std::exchange(block.values, {});
  block.offset = spill_->append(std::as_bytes(std::span(spilled)));
}

void LayerInputs::load() {
  const std::size_t elements = channels_ * element_count(kernel_);
  Block all{.vectors = count(), .values = std::vector<std::uint16_t>(count() * elements)};
  std::vector<Block> parts;
  for (auto& [sample, blocks] : std::exchange(samples_, {})) std::ranges::move(blocks, std::back_inserter(parts));
  for (Block& part : parts) {
    if (!spill_) break;
    part.values.resize(part.vectors * elements);
    spill_->read(part.offset, std::as_writable_bytes(std::span(part.values)));
  }
  // Joining a few elements at a time keeps both sides in the cache.
  constexpr std::size_t at_once = 32;
  for (std::size_t first = 0; first < elements; first += at_once) {
    for (std::size_t start = 0; const Block& part : parts) {
      for (std::size_t element = first; element < std::min(first + at_once, elements); ++element)
        std::copy_n(&part.values[element * part.vectors], part.vectors, &all.values[(element * all.vectors) + start]);
      start += part.vectors;
    }
  }
  samples_[0].push_back(std::move(all));
}

std::size_t LayerInputs::count() const {
  std::size_t vectors = 0;
  for (const auto& [sample, blocks] : samples_) {
    for (const Block& block : blocks) vectors += block.vectors;
  }
  return vectors;
}

void LayerInputs::read(std::size_t element, float factor, std::span<float> values, std::size_t first) const {
  const Block& all = samples_.at(0).front();
  std::ranges::transform(std::span(all.values).subspan((element * all.vectors) + first, values.size()), values.begin(),
                         [factor](std::uint32_t half) { return std::bit_cast<float>(half << 16U) * factor; });
}

}  // namespace onnxquant
