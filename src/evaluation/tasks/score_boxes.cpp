#include "base/error.h"
#include "data/sources/file_names.h"
#include "evaluation/metrics/boxes.h"
#include "evaluation/tasks/tasks.h"

namespace onnxquant {
namespace {

// An answer has a row for each box, and one without a score before the boxes of each image.
constexpr std::size_t box_fields = 6;

Tensor as_answer(const BoxesByImage& images) {
  std::vector<double> rows;
  for (const std::vector<Box>& image : images) {
    rows.insert(rows.end(), {0, 0, 0, 0, 0, -1});
    for (const Box& box : image)
      rows.insert(rows.end(), {box.left, box.top, box.right, box.bottom, static_cast<double>(box.category), box.score});
  }
  return Tensor::vector(std::move(rows));
}

BoxesByImage boxes_in(const Tensor& answer) {
  BoxesByImage images;
  for (std::span row = answer.values<double>(); !row.empty(); row = row.subspan(box_fields)) {
    if (row[5] < 0) images.emplace_back();
    if (row[5] >= 0) images.back().push_back({row[0], row[1], row[2], row[3], std::llround(row[4]), row[5]});
  }
  return images;
}

// YOLO's boxes are in pixels and are clipped, as its makers do. DETR's are shares of what is not padded.
std::vector<Box> as_shares(std::vector<Box> boxes, const ImagePlace& place, bool is_detr) {
  const auto share = [&](double value, double start, double size, double filled) {
    return is_detr ? ((value * filled) - start) / size : std::clamp((value - start) / size, 0.0, 1.0);
  };
  for (Box& box : boxes) {
    for (double* x : {&box.left, &box.right}) *x = share(*x, place.left, place.width, place.filled_width);
    for (double* y : {&box.top, &box.bottom}) *y = share(*y, place.top, place.height, place.filled_height);
  }
  return boxes;
}

struct Detections {
  BoxesByImage objects;
  BeforeAfter<BoxesByImage> found;
  std::size_t unlabelled = 0;
};

Detections against_labels(const BoxLabels& labels, const Samples& samples, std::span<const BeforeAfter<Tensor>> answers,
                          bool is_detr) {
  Detections all;
  for (std::size_t position = 0; const auto& [before, after] : answers) {
    const std::size_t index = samples.indices[position++];
    const std::vector<std::filesystem::path> files = samples.dataset->files(index);
    const std::vector<ImagePlace> places = samples.dataset->places(index);
    BeforeAfter<BoxesByImage> found{boxes_in(before), boxes_in(after)};
    if (places.empty())
      reject("--labels: boxes need images as samples, since tensors do not say how an image was scaled.");
    if (found.before.size() != places.size())
      reject("--labels: the model's output has neither YOLO's form nor DETR's.");
    found.after.resize(places.size());
    for (std::size_t member = 0; member < files.size(); ++member) {
      const auto objects = labels.find(plain_path(files[member]));
      all.unlabelled += objects == labels.end() ? 1 : 0;
      if (objects == labels.end()) continue;
      all.objects.push_back(objects->second);
      all.found.before.push_back(as_shares(found.before[member], places[member], is_detr));
      all.found.after.push_back(as_shares(found.after[member], places[member], is_detr));
    }
  }
  if (all.objects.empty()) reject_unlabelled_check();
  return all;
}

// The objects are those that an application would show, by the makers' usual thresholds.
Detections against_float(std::span<const BeforeAfter<Tensor>> answers, bool is_detr) {
  const double least_score = is_detr ? 0.5 : 0.25;
  Detections all;
  for (const auto& [before, after] : answers) {
    std::ranges::move(boxes_in(before), std::back_inserter(all.found.before));
    std::ranges::move(boxes_in(after), std::back_inserter(all.found.after));
    all.found.after.resize(all.found.before.size());
  }
  all.objects = all.found.before;
  for (std::vector<Box>& image : all.objects)
    std::erase_if(image, [&](const Box& box) { return box.score < least_score; });
  return all;
}

}  // namespace

Scoring score_boxes(std::optional<DetrOutputs> detr, std::optional<BoxLabels> labels) {
  const auto answer = [detr](const Feed& /*sample*/, std::span<const Tensor> outputs) {
    if (!detr) return as_answer(yolo_boxes(outputs.front()).value_or(BoxesByImage{}));
    const Tensor& logits = outputs[detr->logits];
    const bool has_void_class =
        logits.rank() > 0 && detr->named_classes != static_cast<std::size_t>(logits.shape().back());
    return as_answer(detr_boxes(logits, outputs[detr->boxes], has_void_class).value_or(BoxesByImage{}));
  };
  auto score = [is_detr = detr.has_value(), labels = std::move(labels)](const Samples& samples,
                                                                        std::span<const BeforeAfter<Tensor>> answers) {
    const Detections all =
        labels ? against_labels(*labels, samples, answers, is_detr) : against_float(answers, is_detr);
    TaskMetric metric{.row = &metric_named("map"),
                      .value = {mean_average_precision(all.objects, all.found.before),
                                mean_average_precision(all.objects, all.found.after)},
                      .has_labels = labels.has_value(),
                      .samples = all.objects.size(),
                      .unlabelled = all.unlabelled};
    for (const std::vector<Box>& image : all.objects)
      metric.count += static_cast<std::size_t>(std::ranges::count(image, false, &Box::is_crowd));
    if (labels && metric.count == 0) reject("--labels has no object in the images that the result is checked on.");
    if (constexpr double hopeless = 2; labels && metric.value.before < hopeless)
      metric.doubt =
          fmt::format("the float model has only {:.1f}%. Check the preprocessing, and that the classes are its own.",
                      metric.value.before);
    return metric.count > 0 ? std::optional(metric) : std::nullopt;
  };
  return {answer, std::move(score)};
}

}  // namespace onnxquant
