#pragma once

#include <optional>
#include <vector>

#include "report/charts/canvas.h"

namespace onnxquant {

/// Dots in a plane whose x axis starts at 0.
struct ScatterChart {
  struct Dot {
    double x = 0;
    double y = 0;
    Color color = Color::blue;
    std::string label;     ///< A dot with one is larger.
    bool on_line = false;  ///< Such dots are joined, in their order.
  };

  std::string title;
  std::string x_title;
  std::string y_title;
  std::optional<double> threshold;  ///< A level line.
  std::string threshold_label;
  std::vector<Dot> dots;
};

std::string draw_png(const ScatterChart& chart);

}  // namespace onnxquant
