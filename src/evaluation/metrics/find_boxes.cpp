// Turns a detector's outputs into boxes, with the settings by which its makers measure mAP.

#include <algorithm>
#include <cmath>

#include "evaluation/metrics/boxes.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

constexpr std::size_t most_boxes = 300;

void keep_best_boxes(std::vector<Box>& boxes, std::size_t count) {
  std::erase_if(boxes, [](const Box& box) { return std::isnan(box.score); });
  std::ranges::stable_sort(boxes, std::greater(), &Box::score);
  boxes.resize(std::min(boxes.size(), count));
}

// Non-maximum suppression: of the boxes of a category that overlap much, only the best stays.
std::vector<Box> without_duplicates(std::vector<Box> candidates) {
  constexpr double most_overlap = 0.7;
  constexpr std::size_t most_candidates = 30'000;
  keep_best_boxes(candidates, most_candidates);
  std::vector<Box> kept;
  for (const Box& box : candidates) {
    const auto hides_it = [&](const Box& better) {
      return better.category == box.category && overlap_of(box, better) > most_overlap;
    };
    if (kept.size() < most_boxes && std::ranges::none_of(kept, hides_it)) kept.push_back(box);
  }
  return kept;
}

std::vector<Box> yolo_boxes_of_image(std::span<const float> values, std::size_t rows, std::size_t columns) {
  constexpr double least_score = 0.001;
  constexpr std::size_t finished_width = 6;
  const bool has_anchors_last = rows < columns && columns != finished_width;
  const bool is_finished = columns == finished_width && rows <= most_boxes;
  const std::size_t anchors = has_anchors_last ? columns : rows;
  const std::size_t fields = has_anchors_last ? rows : columns;
  const std::size_t first_class = has_anchors_last ? 4 : 5;
  std::vector<Box> boxes;
  for (std::size_t anchor = 0; anchor < anchors; ++anchor) {
    const auto field = [&](std::size_t at) -> double {
      return values[has_anchors_last ? (at * columns) + anchor : (anchor * columns) + at];
    };
    if (is_finished && field(4) > least_score && std::abs(field(5)) < 1e9)
      boxes.push_back({field(0), field(1), field(2), field(3), std::llround(field(5)), field(4)});
    for (std::size_t at = first_class; !is_finished && at < fields; ++at) {
      const double score = field(at) * (has_anchors_last ? 1 : field(4));
      if (score > least_score)
        boxes.push_back(
            Box::around(field(0), field(1), field(2), field(3), static_cast<std::int64_t>(at - first_class), score));
    }
  }
  return is_finished ? boxes : without_duplicates(std::move(boxes));
}

}  // namespace

std::optional<BoxesByImage> yolo_boxes(const Tensor& output) {
  if (output.rank() != 3 || !is_floating(output.type())) return std::nullopt;
  const auto rows = static_cast<std::size_t>(output.shape()[1]);
  const auto columns = static_cast<std::size_t>(output.shape()[2]);
  if (columns < 6 || (rows < 5 && columns > 6)) return std::nullopt;
  const std::vector<float> values = to_floats(output);
  BoxesByImage images;
  while (std::ssize(images) < output.shape()[0])
    images.push_back(
        yolo_boxes_of_image(std::span(values).subspan(images.size() * rows * columns, rows * columns), rows, columns));
  return images;
}

std::optional<BoxesByImage> detr_boxes(const Tensor& logits, const Tensor& boxes, bool has_void_class) {
  if (logits.rank() != 3 || logits.shape()[2] < (has_void_class ? 2 : 1) ||
      boxes.shape() != Shape{logits.shape()[0], logits.shape()[1], 4})
    return std::nullopt;
  const auto queries = static_cast<std::size_t>(logits.shape()[1]);
  const auto classes = static_cast<std::size_t>(logits.shape()[2]);
  const std::vector<double> scores = to_doubles(logits);
  const std::vector<double> places = to_doubles(boxes);
  BoxesByImage images(static_cast<std::size_t>(logits.shape()[0]));
  for (std::size_t query = 0; query < images.size() * queries; ++query) {
    const std::span row = std::span(scores).subspan(query * classes, classes);
    const std::span place = std::span(places).subspan(4 * query, 4);
    const auto add = [&](std::int64_t category, double score) {
      images[query / queries].push_back(Box::around(place[0], place[1], place[2], place[3], category, score));
    };
    if (!has_void_class) {
      for (std::int64_t category = 0; const double logit : row) add(category++, 1 / (1 + std::exp(-logit)));
      continue;
    }
    const auto best = std::ranges::max_element(row.first(classes - 1));
    double sum = 0;
    for (const double logit : row) sum += std::exp(logit - *best);
    add(best - row.begin(), 1 / sum);
  }
  for (std::vector<Box>& image : images) keep_best_boxes(image, queries);
  return images;
}

}  // namespace onnxquant
