#pragma once

#include "data/box.h"
#include "model/tensor/tensor.h"

namespace onnxquant {

/// It has the boxes of each image.
using BoxesByImage = std::vector<std::vector<Box>>;

/// Returns the intersection of two boxes over their union, or for a crowd, over the detection's own area.
double overlap_of(const Box& detection, const Box& object);

/// Returns COCO's mean average precision in percent: over the categories that have objects, and overlaps from 0.5 to
/// 0.95, with up to 100 detections for each image and category.
double mean_average_precision(const BoxesByImage& objects, const BoxesByImage& detections);

/// Returns the boxes in a YOLO model's output, in pixels, or nothing if it has none of the three forms: (batch, 4 +
/// classes, anchors), (batch, anchors, 5 + classes), or up to 300 finished rows of corners, score and class.
std::optional<BoxesByImage> yolo_boxes(const Tensor& output);

/// Returns the boxes of a DETR model, as shares of the image. With `has_void_class`, the logits of a query go through a
/// softmax whose last class means no object, and otherwise each through a sigmoid.
std::optional<BoxesByImage> detr_boxes(const Tensor& logits, const Tensor& boxes, bool has_void_class);

}  // namespace onnxquant
