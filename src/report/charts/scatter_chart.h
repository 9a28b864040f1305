#pragma once

#include <optional>
#include <vector>

#include "report/charts/canvas.h"

namespace onnxquant {

/// A scatter plot whose x axis starts at 0.
struct ScatterChart {
  struct Dot {
    double x = 0;
    double y = 0;
    Color color = Color::blue;
    std::string label;     ///< A dot with a label is drawn larger.
    bool on_line = false;  ///< Whether it is one of the dots that a line joins, in their order.
  };

  std::string title;
  std::string x_title;
  std::string y_title;
  std::optional<double> threshold;  ///< A horizontal line is drawn at this y value.
  std::string threshold_label;
  std::vector<Dot> dots;
};

std::string draw_png(const ScatterChart& chart);

}  // namespace onnxquant
