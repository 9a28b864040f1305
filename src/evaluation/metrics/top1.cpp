#include "evaluation/metrics/top1.h"

#include <algorithm>

#include "base/error.h"
#include "model/tensor/convert.h"

namespace onnxquant {

std::vector<std::int64_t> likeliest_classes(const Tensor& scores) {
  const std::vector<float> values = to_floats(scores);
  std::vector<std::int64_t> classes;
  for (auto row = values.begin(); row != values.end(); row += scores.shape().back())
    classes.push_back(std::max_element(row, row + scores.shape().back()) - row);
  return classes;
}

Predictions::Predictions(const Tensor& output) {
  if (is_integer(output.type()) && output.size() > 0) {
    classes = to_integers(output);
    return;
  }
  Shape shape = output.shape();
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  if (!is_floating(output.type()) || output.size() == 0 || shape.empty() || shape.back() < 2) {
    reject("--labels needs a first output with a score for each class, and this one is {} {}.", name_of(output.type()),
           to_string(output.shape()));
  }
  class_count = static_cast<std::size_t>(shape.back());
  classes = likeliest_classes(output.reshaped(shape));
}

Top1 Top1::of(const Predictions& reference, const Predictions& quantized,
              std::span<const std::optional<std::int64_t>> labels) {
  if (quantized.classes.size() != reference.classes.size())
    fail("the first outputs of the two models differ in shape.");
  Top1 counts{.predictions = labels.size(), .classes = reference.class_count.value_or(2)};
  for (std::size_t at = 0; at < labels.size(); ++at) {
    counts.agreeing += reference.classes[at] == quantized.classes[at] ? 1 : 0;
    if (!labels[at]) continue;
    if (reference.class_count && std::cmp_greater_equal(*labels[at], *reference.class_count)) {
      fail("its label is {}, but the model's classes are 0 to {}.", *labels[at], *reference.class_count - 1);
    }
    ++counts.labelled;
    counts.classes = std::max(counts.classes, static_cast<std::size_t>(std::max<std::int64_t>(*labels[at], 0)) + 1);
    counts.reference_right += reference.classes[at] == *labels[at] ? 1 : 0;
    counts.quantized_right += quantized.classes[at] == *labels[at] ? 1 : 0;
  }
  return counts;
}

void Top1::add(const Top1& other) {
  predictions += other.predictions;
  agreeing += other.agreeing;
  labelled += other.labelled;
  reference_right += other.reference_right;
  quantized_right += other.quantized_right;
  classes = std::max(classes, other.classes);
}

std::optional<std::string> Top1::doubt_about_labels() const {
  // A trained model gets at least this share of the way from chance to perfection.
  constexpr double least_skill = 0.2;
  const double chance = share(1, classes);
  if (labelled == 0 || reference() >= chance + (least_skill * (1 - chance))) return std::nullopt;
  return fmt::format(
      "the float model is right on only {:.1f}% of the samples, and guessing gives {:.1f}%. Check that the labels "
      "number the classes as the model does, and that the samples are preprocessed as it expects.",
      100 * reference(), 100 * chance);
}

}  // namespace onnxquant
