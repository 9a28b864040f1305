#include "evaluation/metrics/parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/ops/readers.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// A longer axis holds features or positions, and not quantities of different kinds.
constexpr std::int64_t most_slices = 256;
constexpr double gap_between_parts = 16;

std::vector<PartSums::Sum> sums_along(std::span<const float> expected, std::span<const float> actual,
                                      const Shape& shape, std::size_t axis) {
  if (shape[axis] < 2 || shape[axis] > most_slices) return {};
  std::vector<PartSums::Sum> sums(static_cast<std::size_t>(shape[axis]));
  const std::size_t run = element_count(std::span(shape).subspan(axis + 1));
  for (std::size_t start = 0, slice = 0; start < expected.size();
       start += run, slice = slice + 1 < sums.size() ? slice + 1 : 0) {
    PartSums::Sum& sum = sums[slice];
    for (std::size_t at = start; at < start + run; ++at) {
      const double wanted = expected[at];
      if (!std::isfinite(wanted) || wanted <= weakest_mask) continue;
      sum = {sum.signal + (wanted * wanted), sum.noise + ((actual[at] - wanted) * (actual[at] - wanted)),
             sum.count + 1};
    }
  }
  return sums;
}

std::vector<std::vector<std::size_t>> split_at_gaps(std::span<const PartSums::Sum> sums) {
  const auto magnitude = [&](std::size_t at) { return std::sqrt(sums[at].signal / std::max(sums[at].count, 1.0)); };
  std::vector<std::size_t> order(sums.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, magnitude);
  std::vector<std::vector<std::size_t>> parts;
  for (double before = 0; const std::size_t at : order) {
    const bool is_gap = before > 1 && magnitude(at) > 0 && before >= gap_between_parts * magnitude(at);
    if (parts.empty() || is_gap) parts.emplace_back();
    parts.back().push_back(at);
    before = magnitude(at);
  }
  return parts;
}

}  // namespace

std::string OutputPart::name() const {
  const auto [first, last] = std::ranges::minmax(indices);
  const std::string_view axis = side == 0 ? "axis 1" : "the last axis";
  if (first == last) return fmt::format("index {} of {}", first, axis);
  if (last - first + 1 == indices.size()) return fmt::format("indices {} to {} of {}", first, last, axis);
  return fmt::format("{} of the indices {} to {} of {}", indices.size(), first, last, axis);
}

PartSums::PartSums(const Tensor& expected, const Tensor& actual) : has_samples_(expected.size() > 0) {
  const Shape& shape = expected.shape();
  if (!has_samples_ || shape.empty() || !is_floating(expected.type()) || expected.type() != actual.type() ||
      shape != actual.shape())
    return;
  if (shape.back() > most_slices && (shape.size() < 3 || shape[1] > most_slices)) return;
  const std::vector<float> wanted = to_floats(expected);
  const std::vector<float> found = to_floats(actual);
  if (shape.size() > 2) sides_[0] = sums_along(wanted, found, shape, 1);
  sides_[1] = sums_along(wanted, found, shape, shape.size() - 1);
}

void PartSums::add(const PartSums& other) {
  if (!other.has_samples_) return;
  if (!has_samples_) {
    *this = other;
    return;
  }
  for (std::size_t side = 0; side < sides_.size(); ++side) {
    std::vector<Sum>& sums = sides_.at(side);
    if (sums.size() != other.sides_.at(side).size()) sums.clear();
    for (std::size_t at = 0; at < sums.size(); ++at) {
      const auto [signal, noise, count] = other.sides_.at(side)[at];
      sums[at] = {sums[at].signal + signal, sums[at].noise + noise, sums[at].count + count};
    }
  }
}

std::optional<OutputPart> PartSums::worst_part(double least_signal) const {
  // A value that has been seen only a few times may be small by chance.
  constexpr double fewest_values = 4;
  std::optional<OutputPart> worst;
  double worst_noise = 0;
  for (std::size_t side = 0; side < sides_.size(); ++side) {
    const auto parts = split_at_gaps(sides_.at(side));
    for (std::size_t at = 0; parts.size() > 1 && at < parts.size(); ++at) {
      const OutputPart part{side, parts[at]};
      const Sum sum = sum_of(part);
      const double noise = sum.noise / std::max(sum.signal, least_signal);
      if (sum.count < fewest_values || noise <= worst_noise) continue;
      worst = part;
      worst_noise = noise;
    }
  }
  return worst;
}

PartSums::Sum PartSums::sum_of(const OutputPart& part) const {
  Sum total;
  const std::vector<Sum>& sums = sides_.at(part.side);
  for (const std::size_t at : part.indices) {
    if (at < sums.size())
      total = {total.signal + sums[at].signal, total.noise + sums[at].noise, total.count + sums[at].count};
  }
  return total;
}

}  // namespace onnxquant
