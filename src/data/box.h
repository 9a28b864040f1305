#pragma once

#include <cstdint>

namespace onnxquant {

/// An object in an image, as a detector finds it or a label marks it.
struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  std::int64_t category = 0;
  double score = 1;
  bool is_crowd = false;  ///< Whether it marks many objects at once, so that a detection within it counts for nothing.

  static Box around(double x, double y, double width, double height, std::int64_t category, double score = 1) {
    return {x - (width / 2), y - (height / 2), x + (width / 2), y + (height / 2), category, score};
  }
  [[nodiscard]] double area() const { return (right - left) * (bottom - top); }
};

}  // namespace onnxquant
