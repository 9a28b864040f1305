#include <cmath>

#include "base/parallel.h"
#include "model/ops/answers.h"
#include "model/ops/readers.h"
#include "quant/formats/quantize_tensor.h"
#include "quant/formats/weight_pairs.h"
#include "quant/plan/build_plan.h"

namespace onnxquant {
namespace {

// A bias may use half of int32's range. The rest is left for the dot product that kernels add to it.
constexpr float largest_integer_bias = 0x1p30F;

// Returns a tensor's statistics, clamped so that no range is spent on values that all its readers treat alike.
TensorStatistics as_read(const GraphIndex& index, const std::string& tensor, const Statistics& statistics,
                         float headroom) {
  TensorStatistics seen = statistics.tensors.at(tensor);
  const auto [low, high] = relevant_interval(index, tensor);
  seen.extent.low = std::clamp(seen.extent.low * headroom, low, high);
  seen.extent.high = std::clamp(seen.extent.high * headroom, low, high);
  return seen;
}

std::vector<Range> ranges_of(const GraphIndex& index, const Quantizer& quantizer, const Statistics& statistics,
                             const RangeMethod& method, const HashMap<std::string, Room>& rooms) {
  if (!quantizer.observed.empty()) {
    const bool is_wide = method.method == Method::minmax && traits(quantizer.format.type).bits == 16;
    TensorStatistics seen;
    for (const std::string& tensor : quantizer.observed)
      seen.merge(as_read(index, tensor, statistics, is_wide ? method.wide_headroom : 1));
    Range range = choose_range(seen, quantizer.format, method);
    for (const std::string& tensor : quantizer.observed) {
      if (!rooms.contains(tensor)) continue;
      const auto& [needed, above] = rooms.at(tensor);
      const float highest = above > 0 ? statistics.tensors.at(tensor).extent.high + above : range.high;
      range = {std::min(range.low, needed.low), std::max({range.high, needed.high, highest})};
    }
    return {range};
  }
  const Tensor& constant = *index.constant(quantizer.sites.front().tensor);
  std::vector<Range> ranges = quantizer.paired_axis
                                  ? ranges_with_pairs(constant, quantizer.axis, *quantizer.paired_axis)
                                  : value_ranges(constant, quantizer.axis, quantizer.block_size);
  // An all-zero channel is exact at any scale, but its bias is not, so it takes the range of the widest channel.
  const Range widest = std::ranges::max(ranges, {}, [](Range range) { return range.high - range.low; });
  std::ranges::replace(ranges, Range{}, widest);
  return ranges;
}

// Returns, for each of the weight's encodings, the smallest scale at which the bias fits int32.
std::vector<float> scales_for_bias(const Tensor& bias, float input_scale, std::size_t encodings) {
  std::vector<float> scales(encodings);
  for (std::size_t channel = 0; const float value : bias.values<float>()) {
    float& scale = scales[channel++ % encodings];
    scale = std::max(scale, std::abs(value) / largest_integer_bias / input_scale);
  }
  return scales;
}

// Widens the weight's scales until the node's bias fits int32. Returns false if the bias must stay float instead.
bool make_room_for_bias(const GraphIndex& index, const Node& node, const SiteMap& sites,
                        const std::vector<std::vector<Range>>& ranges, Placement& plan) {
  const auto input = sites.reaching(node, 0);
  const auto position = sites.at_input(node, 1);
  if (!input || !position) return false;
  Quantizer& weight = plan.quantizers[*position];
  const std::vector<float> needed = scales_for_bias(
      *index.constant(node.input(2)), plan.quantizers[*input].encodings[0].scale, weight.encodings.size());
  if (!std::ranges::all_of(needed, [](float scale) { return std::isfinite(scale); })) return false;

  // A channel that needs a wider scale is drowned by its own bias anyway. But one huge bias, such as a mask, must not
  // erase the other channels through their common scale, as long as the output is float and so could hold them.
  constexpr float fewest_steps = 64;
  const Range range = ranges[*position][0];
  const bool erases = needed[0] > weight.encodings[0].scale && (range.high - range.low) / needed[0] < fewest_steps;
  if (!weight.axis && erases && !sites.at_producer(node.output(0))) return false;

  for (std::size_t at = 0; at < needed.size(); ++at) {
    if (needed[at] > weight.encodings[at].scale)
      weight.encodings[at] = encode_range(ranges[*position][at], weight.format, needed[at]);
  }
  return true;
}

}  // namespace

void encode(const GraphIndex& index, const Statistics& statistics, const RangeMethod& method,
            const TargetTraits& target, std::size_t threads, Placement& plan) {
  std::vector<std::vector<Range>> ranges(plan.quantizers.size());
  const HashMap<std::string, Room> rooms = find_room_for_answers(index);
  parallel_for(plan.quantizers.size(), threads, [&](std::size_t at) {
    Quantizer& quantizer = plan.quantizers[at];
    if (!quantizer.encodings.empty()) return;
    ranges[at] = ranges_of(index, quantizer, statistics, method, rooms);
    const float min_scale = target.smallest_range / static_cast<float>(quantizer.format.high - quantizer.format.low);
    for (const Range range : ranges[at])
      quantizer.encodings.push_back(encode_range(range, quantizer.format, min_scale));
  });

  const SiteMap sites(plan);
  for (const std::string& name : std::exchange(plan.integer_biases, {})) {
    if (make_room_for_bias(index, *index.node_named(name), sites, ranges, plan)) plan.integer_biases.push_back(name);
  }
  for (Quantizer& quantizer : plan.quantizers) {
    if (!quantizer.is_weight || traits(quantizer.format.type).bits != 16 || !quantizer.format.symmetric) continue;
    for (Encoding& encoding : quantizer.encodings) encoding.scale *= target.wide_weight_headroom;
  }
}

}  // namespace onnxquant
