#pragma once

#include <string>
#include <vector>

namespace onnxquant {

/// Panels of horizontal bars, side by side, with one row for each label.
struct BarChart {
  struct Series {
    std::string name;
    std::vector<double> values;  ///< One for each label; none is negative.
  };
  struct Panel {
    std::string title;
    std::vector<Series> series;  ///< One or two.
  };

  std::string title;
  std::string subtitle;
  std::vector<std::string> labels;
  std::vector<Panel> panels;
};

std::string draw_png(const BarChart& chart);

}  // namespace onnxquant
