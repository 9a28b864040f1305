#include <algorithm>
#include <array>

#include "evaluation/metrics/boxes.h"

namespace onnxquant {
namespace {

constexpr std::size_t overlap_steps = 10;

enum class Match { missed, found, ignored };

struct JudgedDetection {
  double score = 0;
  std::array<Match, overlap_steps> matches{};
};

struct CategoryTally {
  std::size_t objects = 0;
  std::vector<JudgedDetection> detections;
};

// Each detection, the best first, takes the free object that it overlaps most. A crowd takes all that find no other.
void match_image(std::vector<Box> objects, std::vector<Box> detections, CategoryTally& tally) {
  constexpr std::size_t most_detections = 100;
  std::ranges::stable_sort(objects, {}, &Box::is_crowd);
  std::ranges::stable_sort(detections, std::greater(), &Box::score);
  detections.resize(std::min(detections.size(), most_detections));
  tally.objects += static_cast<std::size_t>(std::ranges::count(objects, false, &Box::is_crowd));
  std::vector<std::array<bool, overlap_steps>> is_taken(objects.size());
  for (const Box& detection : detections) {
    JudgedDetection& judged = tally.detections.emplace_back(JudgedDetection{detection.score});
    for (std::size_t step = 0; step < overlap_steps; ++step) {
      double least = 0.5 + (0.05 * static_cast<double>(step));
      std::optional<std::size_t> best;
      for (std::size_t at = 0; at < objects.size(); ++at) {
        if (best && !objects[*best].is_crowd && objects[at].is_crowd) break;
        const double overlap = overlap_of(detection, objects[at]);
        if (overlap >= least && (objects[at].is_crowd || !is_taken[at][step]))
          std::tie(best, least) = std::pair(at, overlap);
      }
      if (!best) continue;
      is_taken[*best][step] = true;
      judged.matches[step] = objects[*best].is_crowd ? Match::ignored : Match::found;
    }
  }
}

// Averages, over 101 levels of recall, the best precision at that recall or a higher one.
double average_precision(const CategoryTally& tally, std::size_t step) {
  constexpr int recall_steps = 100;
  std::vector<double> precisions;  // It has an entry for each object that was found.
  for (double counted = 0; const JudgedDetection& detection : tally.detections) {
    counted += detection.matches[step] == Match::ignored ? 0 : 1;
    if (detection.matches[step] == Match::found)
      precisions.push_back(static_cast<double>(precisions.size() + 1) / counted);
  }
  for (std::size_t at = precisions.size(); at-- > 1;) precisions[at - 1] = std::max(precisions[at - 1], precisions[at]);
  double sum = 0;
  std::size_t found = 1;
  for (int level = 0; level <= recall_steps; ++level) {
    while (static_cast<double>(found) / static_cast<double>(tally.objects) < level * (1.0 / recall_steps)) ++found;
    if (found <= precisions.size()) sum += precisions[found - 1];
  }
  return sum / (recall_steps + 1);
}

}  // namespace

double overlap_of(const Box& detection, const Box& object) {
  const double width = std::min(detection.right, object.right) - std::max(detection.left, object.left);
  const double height = std::min(detection.bottom, object.bottom) - std::max(detection.top, object.top);
  if (!(width > 0 && height > 0)) return 0;
  return width * height / (detection.area() + (object.is_crowd ? 0 : object.area() - (width * height)));
}

double mean_average_precision(const BoxesByImage& objects, const BoxesByImage& detections) {
  std::map<std::int64_t, CategoryTally> tallies;
  for (std::size_t image = 0; image < objects.size(); ++image) {
    std::map<std::int64_t, std::array<std::vector<Box>, 2>> by_category;
    for (const Box& object : objects[image]) by_category[object.category][0].push_back(object);
    for (const Box& detection : detections[image]) by_category[detection.category][1].push_back(detection);
    for (auto& [category, boxes] : by_category)
      match_image(std::move(boxes[0]), std::move(boxes[1]), tallies[category]);
  }
  std::erase_if(tallies, [](const auto& entry) { return entry.second.objects == 0; });
  double sum = 0;
  for (auto& [category, tally] : tallies) {
    std::ranges::stable_sort(tally.detections, std::greater(), &JudgedDetection::score);
    for (std::size_t step = 0; step < overlap_steps; ++step) sum += average_precision(tally, step);
  }
  return tallies.empty() ? 0 : 100 * sum / static_cast<double>(overlap_steps * tallies.size());
}

}  // namespace onnxquant
