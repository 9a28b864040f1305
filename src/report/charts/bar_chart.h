#pragma once

#include <string>
#include <vector>

namespace onnxquant {

/// Panels of horizontal bars, side by side, with one row for each label.
struct BarChart {
  struct Series {
    std::string name;
    std::vector<double> values;  ///< There is one for each label, and none is negative.
  };
  struct Panel {
    std::string title;
    std::vector<Series> series;  ///< A panel has one or two series.
  };

  std::string title;
  std::string subtitle;
  std::vector<std::string> labels;
  std::vector<Panel> panels;
};

std::string draw_png(const BarChart& chart);

}  // namespace onnxquant
