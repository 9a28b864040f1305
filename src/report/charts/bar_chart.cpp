#include "report/charts/bar_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "report/charts/canvas.h"

namespace onnxquant {
namespace {

using Anchor = Canvas::Anchor;

constexpr float margin = 16;
constexpr float top = 100;
constexpr float row_height = 26;
constexpr float widest_label = 440;
constexpr float small_text = 10;
constexpr float room_for_value = 48;
constexpr std::array colors{Color::blue, Color::pale_blue};

float width_of_panel(std::size_t position) { return position == 0 ? 420 : 200; }

std::string number_text(double value) {
  return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

void draw_legend(Canvas& canvas, const BarChart::Panel& panel, float left) {
  for (std::size_t at = 0; panel.series.size() > 1 && at < panel.series.size(); ++at) {
    canvas.rectangle({left, top - 19}, 10, 10, colors.at(at));
    canvas.text({left + 14, top - 14}, panel.series[at].name, Anchor::start, Color::faint, small_text);
    left += 28 + Canvas::width_of(panel.series[at].name, small_text);
  }
}

void draw_panel(Canvas& canvas, const BarChart::Panel& panel, float left, float width, float bottom) {
  double largest = 0;
  for (const BarChart::Series& series : panel.series) {
    for (const double value : series.values) largest = std::max(largest, value);
  }
  const auto length = [&](double value) {
    return largest > 0 ? static_cast<float>(value / largest) * (width - room_for_value) : 0;
  };
  canvas.text({left, top - 32}, panel.title);
  draw_legend(canvas, panel, left);

  const double step = tick_step(largest);
  for (int tick = 0; tick * step <= largest; ++tick) {
    const float x = left + length(tick * step);
    canvas.line(std::array{Point{x, top}, Point{x, bottom}}, Color::grid);
    canvas.text({x, bottom + 10}, number_text(tick * step), Anchor::middle, Color::faint, small_text);
  }
  const float thickness = (row_height - 6) / static_cast<float>(std::max<std::size_t>(panel.series.size(), 1));
  for (std::size_t at = 0; at < panel.series.size(); ++at) {
    float y = top + 3 + (static_cast<float>(at) * thickness);
    for (const double value : panel.series[at].values) {
      canvas.rectangle({left, y}, length(value), thickness, colors.at(at));
      canvas.text({left + length(value) + 4, y + (thickness / 2)}, number_text(value), Anchor::start,
                  at == 0 ? Color::ink : Color::faint, small_text);
      y += row_height;
    }
  }
}

}  // namespace

std::string draw_png(const BarChart& chart) {
  float left = 0;
  for (const std::string& label : chart.labels) left = std::max(left, std::min(Canvas::width_of(label), widest_label));
  left += 2 * margin;
  float width = left;
  for (std::size_t at = 0; at < chart.panels.size(); ++at) width += width_of_panel(at) + margin;
  const float bottom = top + (row_height * static_cast<float>(chart.labels.size()));

  Canvas canvas(width, bottom + (2 * margin));
  canvas.text({margin, 22}, Canvas::shortened(chart.title, width - (2 * margin), 16), Anchor::start, Color::ink, 16);
  canvas.text({margin, 43}, chart.subtitle, Anchor::start, Color::faint);
  for (std::size_t row = 0; row < chart.labels.size(); ++row) {
    canvas.text({left - 8, top + (row_height * (static_cast<float>(row) + 0.5F))},
                Canvas::shortened(chart.labels[row], widest_label), Anchor::end);
  }
  for (std::size_t at = 0; at < chart.panels.size(); ++at) {
    draw_panel(canvas, chart.panels[at], left, width_of_panel(at), bottom);
    left += width_of_panel(at) + margin;
  }
  return canvas.png();
}

}  // namespace onnxquant
