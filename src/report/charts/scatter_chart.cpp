#include "report/charts/scatter_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace onnxquant {
namespace {

using Anchor = Canvas::Anchor;

constexpr float width = 760;
constexpr float height = 460;
constexpr Point origin{52, height - 52};
constexpr Point far_corner{width - 24, 66};

struct Plane {
  explicit Plane(const ScatterChart& chart)
      : low(chart.threshold.value_or(chart.dots.empty() ? 0 : chart.dots[0].y)), high(low) {
    for (const ScatterChart::Dot& dot : chart.dots) {
      right = std::max(right, 1.1 * dot.x);
      low = std::min(low, dot.y);
      high = std::max(high, dot.y);
    }
    low -= 3;
    high += 3;
  }

  Point operator()(double x, double y) const {
    return {origin.x + (static_cast<float>(x / right) * (far_corner.x - origin.x)),
            origin.y + (static_cast<float>((y - low) / (high - low)) * (far_corner.y - origin.y))};
  }

  double right = 1e-9;
  double low;
  double high;
};

void draw_axes(Canvas& canvas, const ScatterChart& chart, const Plane& plane) {
  const double across = tick_step(plane.right);
  for (int tick = 0; tick * across <= plane.right; ++tick) {
    const Point foot = plane(tick * across, plane.low);
    canvas.line(std::array{foot, plane(tick * across, plane.high)}, Color::grid);
    canvas.text({foot.x, foot.y + 12}, fmt::format("{:.6g}", tick * across), Anchor::middle, Color::faint);
  }
  const double up = tick_step((plane.high - plane.low) / 2);
  for (auto tick = static_cast<int>(std::ceil(plane.low / up)); tick * up <= plane.high; ++tick) {
    const Point start = plane(0, tick * up);
    canvas.line(std::array{start, plane(plane.right, tick * up)}, Color::grid);
    canvas.text({start.x - 8, start.y}, fmt::format("{:.6g}", tick * up), Anchor::end, Color::faint);
  }
  canvas.text({(origin.x + far_corner.x) / 2, height - 18}, chart.x_title, Anchor::middle);
  canvas.text({16, far_corner.y - 16}, chart.y_title);
  if (!chart.threshold) return;
  const Point start = plane(0, *chart.threshold);
  const Point end = plane(plane.right, *chart.threshold);
  canvas.line(std::array{start, end}, Color::faint);
  canvas.text({end.x - 6, end.y - 9}, chart.threshold_label, Anchor::end, Color::faint);
}

}  // namespace

std::string draw_png(const ScatterChart& chart) {
  const Plane plane(chart);
  Canvas canvas(width, height);
  canvas.text({16, 22}, Canvas::shortened(chart.title, width - 32, 16), Anchor::start, Color::ink, 16);
  draw_axes(canvas, chart, plane);

  std::vector<Point> line;
  for (const ScatterChart::Dot& dot : chart.dots) {
    if (dot.on_line) line.push_back(plane(dot.x, dot.y));
  }
  canvas.line(line, Color::pale_blue);
  for (const ScatterChart::Dot& dot : chart.dots) canvas.dot(plane(dot.x, dot.y), 3, dot.color);
  std::vector<Point> labelled;
  for (const ScatterChart::Dot& dot : chart.dots) {
    if (dot.label.empty()) continue;
    Point place = plane(dot.x, dot.y);
    canvas.dot(place, 6, dot.color);
    const bool fits_left = place.x - origin.x > Canvas::width_of(dot.label) + 12;
    while (std::ranges::any_of(
        labelled, [&](Point other) { return std::abs(other.y - place.y) < 14 && std::abs(other.x - place.x) < 120; }))
      place.y += 14;
    canvas.text({place.x + (fits_left ? -10.0F : 10.0F), place.y}, dot.label, fits_left ? Anchor::end : Anchor::start,
                dot.color);
    labelled.push_back(place);
  }
  return canvas.png();
}

}  // namespace onnxquant
