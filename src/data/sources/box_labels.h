#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "data/box.h"

namespace onnxquant {

/// Maps the `plain_path` of an image to its objects. Their places are shares of the image, and their categories are the
/// model's classes. An image that is missing has no labels.
using BoxLabels = std::map<std::filesystem::path, std::vector<Box>>;

/// Whether --labels names COCO's JSON or a folder of YOLO's text files.
bool names_box_labels(const std::filesystem::path& labels);

/// Reads those labels for the images in `data`. `classes` has the model's name for each class, if it has any.
BoxLabels read_box_labels(const std::filesystem::path& labels, const std::filesystem::path& data,
                          const std::map<std::int64_t, std::string>& classes);

}  // namespace onnxquant
