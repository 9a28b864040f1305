#include "evaluation/metrics/align.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

constexpr std::size_t no_row = std::numeric_limits<std::size_t>::max();

// A tensor seen as `lists` lists of `rows` rows, each of `width` elements.
struct RowLayout {
  RowLayout(const Shape& shape, std::size_t axis)
      : lists(element_count(std::span(shape).first(axis))),
        rows(static_cast<std::size_t>(shape[axis])),
        width(element_count(std::span(shape).subspan(axis + 1))) {}

  std::size_t lists;
  std::size_t rows;
  std::size_t width;
};

// For each list, the rows to take from it. `no_row` stands for a row of zeros.
using RowChoice = std::vector<std::vector<std::size_t>>;

Tensor take_rows(const Tensor& tensor, std::size_t axis, std::size_t count, const RowChoice& choice) {
  const RowLayout layout(tensor.shape(), axis);
  const std::size_t row_bytes = byte_count(tensor.type(), layout.width);
  std::vector<std::byte> bytes(layout.lists * count * row_bytes);
  for (std::size_t list = 0; list < layout.lists && row_bytes > 0; ++list) {
    for (std::size_t row = 0; row < count; ++row) {
      if (choice[list][row] == no_row) continue;
      std::memcpy(&bytes[((list * count) + row) * row_bytes],
                  &tensor.data().bytes()[((list * layout.rows) + choice[list][row]) * row_bytes], row_bytes);
    }
  }
  Shape shape = tensor.shape();
  shape[axis] = static_cast<std::int64_t>(count);
  return {tensor.type(), std::move(shape), Buffer::own(std::move(bytes))};
}

// Cuts an axis to `count` rows, or pads it with zeros.
Tensor with_length(const Tensor& tensor, std::size_t axis, std::size_t count) {
  const RowLayout layout(tensor.shape(), axis);
  std::vector<std::size_t> rows(std::min(count, layout.rows));
  std::iota(rows.begin(), rows.end(), 0);
  rows.resize(count, no_row);
  return take_rows(tensor, axis, count, RowChoice(layout.lists, rows));
}

std::vector<std::size_t> differing_axes(const Shape& left, const Shape& right) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < left.size(); ++axis) {
    if (left[axis] != right[axis]) axes.push_back(axis);
  }
  return axes;
}

void align_lengths(Tensor& expected, Tensor& actual) {
  constexpr std::int64_t shortest_with_spare_step = 8;
  for (const std::size_t axis : differing_axes(expected.shape(), actual.shape())) {
    const auto [shorter, longer] = std::minmax({expected.shape()[axis], actual.shape()[axis]});
    const bool is_close =
        100 * shorter >= 97 * longer || (longer == shorter + 1 && shorter >= shortest_with_spare_step);
    for (Tensor* tensor : {&expected, &actual})
      *tensor = with_length(*tensor, axis, static_cast<std::size_t>(is_close ? shorter : longer));
  }
}

// Returns the axis that a ranked list runs along, if the output has one. The output of a network that merely uses a
// TopK inside, such as a mixture of experts, has no axis of that length.
std::optional<std::size_t> list_axis(const Shape& expected, const Shape& actual, const OutputTraits& traits) {
  if (const auto axes = differing_axes(expected, actual); !axes.empty())
    return axes.size() == 1 && traits.has_predicted_size ? std::optional(axes[0]) : std::nullopt;
  auto found =
      std::ranges::find_if(expected, [&](std::int64_t size) { return size > 1 && traits.list_lengths.contains(size); });
  if (found == expected.end() && (traits.has_predicted_size || traits.list_lengths.empty()))
    found = std::ranges::find_if(expected, [](std::int64_t size) { return size > 1; });
  return found == expected.end() ? std::nullopt : std::optional<std::size_t>(found - expected.begin());
}

// The values by which rows are told apart, for each list and row.
using RowFeatures = std::vector<std::vector<std::vector<float>>>;

// Appends up to 64 values of each row, in `units`. They are spread over the row, which may be a whole mask.
void add_features(const Tensor& tensor, std::size_t axis, double units, RowFeatures& features) {
  constexpr std::size_t most_features = 64;
  const RowLayout layout(tensor.shape(), axis);
  const std::vector<float> values = to_floats(tensor);
  const std::size_t count = std::min(layout.width, most_features);
  features.resize(layout.lists, std::vector<std::vector<float>>(layout.rows));
  for (std::size_t row = 0; row < layout.lists * layout.rows; ++row) {
    for (std::size_t at = 0; at < count; ++at) {
      const float value = values[(row * layout.width) + (at * layout.width / count)];
      features[row / layout.rows][row % layout.rows].push_back(
          std::isfinite(value) ? static_cast<float>(value / units / std::sqrt(count)) : 0);
    }
  }
}

double typical_magnitude(const Tensor& tensor) {
  double squares = 0;
  for (const double value : to_floats(tensor)) squares += std::isfinite(value) ? value * value : 0;
  return squares > 0 ? std::sqrt(squares / static_cast<double>(tensor.size())) : 1;
}

using ListFeatures = std::span<const std::vector<float>>;

// Returns the nearest of `others` to each open row. A row that has moved by more than `reach` places is not looked for.
std::vector<std::size_t> nearest_rows(ListFeatures own, std::span<const std::size_t> open, ListFeatures others,
                                      std::span<const std::size_t> open_others) {
  constexpr std::size_t reach = 500;
  std::vector<std::size_t> nearest(own.size(), no_row);
  for (std::size_t place = 0; place < open.size(); ++place) {
    const std::vector<float>& row = own[open[place]];
    // Among equal rows, such as padding, each takes the one at its own place.
    std::pair<float, std::size_t> best{std::numeric_limits<float>::infinity(), 0};
    for (std::size_t at = place - std::min(place, reach); at < std::min(open_others.size(), place + reach); ++at) {
      const float distance =
          std::transform_reduce(row.begin(), row.end(), others[open_others[at]].begin(), 0.0F, std::plus{},
                                [](float left, float right) { return (left - right) * (left - right); });
      if (const std::pair merit{distance, std::max(at, place) - std::min(at, place)}; merit < best) {
        best = merit;
        nearest[open[place]] = open_others[at];
      }
    }
  }
  return nearest;
}

// Pairs the rows that are each other's nearest, and repeats that with the rest. Returns the paired rows of both sides.
std::array<std::vector<std::size_t>, 2> pair_rows(ListFeatures expected, ListFeatures actual) {
  constexpr int most_rounds = 8;
  std::array<std::vector<std::size_t>, 2> open{std::vector<std::size_t>(expected.size()),
                                               std::vector<std::size_t>(actual.size())};
  for (auto& rows : open) std::iota(rows.begin(), rows.end(), 0);
  std::array<std::vector<std::size_t>, 2> pairs;
  for (int round = 0; round < most_rounds && !open[0].empty() && !open[1].empty(); ++round) {
    const std::array nearest{nearest_rows(expected, open[0], actual, open[1]),
                             nearest_rows(actual, open[1], expected, open[0])};
    const auto is_mutual = [&](std::size_t side, std::size_t row) {
      return nearest[side][row] != no_row && nearest[1 - side][nearest[side][row]] == row;
    };
    for (const std::size_t row : open[0]) {
      if (!is_mutual(0, row)) continue;
      pairs[0].push_back(row);
      pairs[1].push_back(nearest[0][row]);
    }
    for (const std::size_t side : {0U, 1U})
      std::erase_if(open[side], [&](std::size_t row) { return is_mutual(side, row); });
  }
  for (const std::size_t side : {0U, 1U}) {
    std::ranges::copy(open[side], std::back_inserter(pairs[side]));
    pairs[side].resize(std::max(expected.size(), actual.size()), no_row);
  }
  return pairs;
}

struct RankedOutput {
  Tensor* expected;
  Tensor* actual;
  std::size_t axis;
};

void align_rows(std::span<const RankedOutput> outputs) {
  std::array<RowFeatures, 2> features;
  for (const auto& [expected, actual, axis] : outputs) {
    const double units = typical_magnitude(*expected);
    add_features(*expected, axis, units, features[0]);
    add_features(*actual, axis, units, features[1]);
  }
  std::array<RowChoice, 2> choices;
  for (std::size_t list = 0; list < features[0].size(); ++list) {
    auto pairs = pair_rows(features[0][list], features[1][list]);
    for (const std::size_t side : {0U, 1U}) choices[side].push_back(std::move(pairs[side]));
  }
  for (const auto& [expected, actual, axis] : outputs) {
    const auto count = static_cast<std::size_t>(std::max(expected->shape()[axis], actual->shape()[axis]));
    *expected = take_rows(*expected, axis, count, choices[0]);
    *actual = take_rows(*actual, axis, count, choices[1]);
  }
}

}  // namespace

void align_outputs(std::span<Tensor> expected, std::span<Tensor> actual, std::span<const OutputTraits> traits) {
  std::map<std::array<std::size_t, 3>, std::vector<RankedOutput>> ranked;
  for (std::size_t at = 0; at < traits.size(); ++at) {
    Tensor& left = expected[at];
    Tensor& right = actual[at];
    const bool has_whole_bytes = left.type() != ElementType::string && onnxquant::traits(left.type()).bits >= 8;
    if (left.type() != right.type() || left.rank() != right.rank() || !has_whole_bytes) continue;
    if (const auto axis = traits[at].is_ranked ? list_axis(left.shape(), right.shape(), traits[at]) : std::nullopt) {
      const RowLayout layout(left.shape(), *axis);
      ranked[{layout.lists, layout.rows, RowLayout(right.shape(), *axis).rows}].push_back({&left, &right, *axis});
    } else if (traits[at].has_predicted_size) {
      align_lengths(left, right);
    }
  }
  for (const auto& [sizes, outputs] : ranked) align_rows(outputs);
}

}  // namespace onnxquant
