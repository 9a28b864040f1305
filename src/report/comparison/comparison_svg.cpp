#include <algorithm>
#include <cmath>

#include "report/charts/canvas.h"
#include "report/comparison/views.h"

namespace onnxquant {
namespace {

// Maps the values from `low` to `high` to the positions from `start` to `end`.
struct Axis {
  double low;
  double high;
  double start;
  double end;

  double operator()(double value) const {
    return start + ((end - start) * (std::clamp(value, low, high) - low) / (high - low));
  }
};

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, html_text(text));
}

std::string line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style, x1, y1, x2, y2);
}

std::string dot(std::string_view style, double x, double y, double radius, std::string_view hint) {
  return fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)", style, x, y,
                     radius, html_text(hint));
}

std::vector<double> ticks(const Axis& axis) {
  const double step = tick_step(axis.high - axis.low);
  std::vector<double> values;
  for (auto tick = std::llround(std::ceil(axis.low / step)); static_cast<double>(tick) * step <= axis.high; ++tick)
    values.push_back(static_cast<double>(tick) * step);
  return values;
}

// Resamples a histogram to `count` equal bins. Each of its own bins is spread over those that it overlaps.
std::vector<double> even_bins(const TensorStatistics& seen, double low, double high, std::size_t count) {
  std::vector<double> bins(count);
  const Axis position{low, high, 0, static_cast<double>(count)};
  const auto add = [&](double from, double to, double values) {
    const double first = position(from);
    const double last = position(to);
    for (auto at = std::min(static_cast<std::size_t>(first), count - 1); at < count && static_cast<double>(at) <= last;
         ++at) {
      const auto edge = static_cast<double>(at);
      bins[at] += last > first ? values * (std::min(last, edge + 1) - std::max(first, edge)) / (last - first) : values;
    }
  };
  add(0, 0, static_cast<double>(seen.histogram.zeros()));
  for (const auto& bin : seen.histogram.magnitudes(Histogram::Side::positive, seen.extent.high))
    add(bin.low, bin.high, bin.count);
  for (const auto& bin : seen.histogram.magnitudes(Histogram::Side::negative, -seen.extent.low))
    add(-bin.high, -bin.low, bin.count);
  return bins;
}

}  // namespace

std::string error_along_graph(const Comparison& comparison) {
  constexpr std::size_t numbered = 5;
  double lowest = 0;
  for (const auto& tensor : comparison.tensors) lowest = std::clamp(tensor.error.sqnr_db(), -20.0, lowest);
  const Axis x{-0.5, static_cast<double>(comparison.tensors.size()) - 0.5, 52, 990};
  const Axis y{10 * std::floor(lowest / 10), 60, 270, 16};

  std::string svg = R"(<svg viewBox="0 0 1000 310" role="img" aria-label="SQNR along the graph">)";
  for (const double value : ticks(y))
    svg += line("grid", x.start, y(value), x.end, y(value)) +
           label(x.start - 6, y(value) + 4, "end", fmt::format("{:g} dB", value));
  for (const double value : ticks(x))
    svg += value == std::floor(value) ? label(x(value), y.start + 16, "middle", fmt::format("{:g}", value)) : "";
  svg += label((x.start + x.end) / 2, y.start + 34, "middle", "tensors in execution order");

  std::string points;
  std::string dots;
  std::map<std::string_view, double> places;
  for (double at = 0; const auto& tensor : comparison.tensors) {
    const double left = places[tensor.name] = x(at++);
    points += fmt::format("{:.1f},{:.1f} ", left, y(tensor.error.sqnr_db()));
    dots += dot("total", left, y(tensor.error.sqnr_db()), 2,
                fmt::format("{}: {} dB", tensor.name, decibels(tensor.error.sqnr_db())));
  }
  svg += fmt::format(R"(<polyline points="{}"/>{})", points, dots);
  for (std::size_t rank = comparison.nodes.size(); rank > 0; --rank) {
    const Comparison::Suspect& node = comparison.nodes[rank - 1];
    const double left = places[node.tensor];
    svg += dot("own", left, y(node.own_db), rank <= numbered ? 8 : 3,
               fmt::format("{}: own {} dB, effect {} dB", node.name, decibels(node.own_db), decibels(node.effect_db)));
    if (rank <= numbered)
      svg += fmt::format(R"(<g class="rank">{}</g>)", label(left, y(node.own_db) + 4, "middle", std::to_string(rank)));
  }
  return svg + "</svg>";
}

std::string histogram_with_range(const Comparison::Activation& tensor) {
  constexpr std::size_t count = 72;
  const Range range = *tensor.range;
  const double low = std::min(range.low, tensor.seen.extent.low);
  const double high = std::max(range.high, tensor.seen.extent.high);
  if (!std::isfinite(high - low)) return "";
  const std::vector<double> bins = even_bins(tensor.seen, low, high, count);
  const Axis x{low, high, 12, 300};
  const Axis y{0, std::log1p(std::max(std::ranges::max(bins), 1.0)), 112, 6};
  const double width = (x.end - x.start) / count;

  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 312 132" role="img" aria-label="Histogram"><rect class="range" x="{:.1f}" y="0" width="{:.1f}" height="{}"/>)",
      x(range.low), x(range.high) - x(range.low), y.start);
  for (std::size_t at = 0; at < count; ++at) {
    if (bins[at] <= 0) continue;
    const double left = x.start + (static_cast<double>(at) * width);
    const double top = std::min(y(std::log1p(bins[at])), y.start - 2);
    const bool is_clipped = tensor.clipped > 0 && (left + width <= x(range.low) || left >= x(range.high));
    svg += fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                       is_clipped ? "own" : "total", left, top, width - 0.5, y.start - top);
  }
  for (const float edge : {range.low, range.high}) svg += line("edge", x(edge), 0, x(edge), y.start);
  for (const double value : ticks(x)) svg += label(x(value), y.start + 15, "middle", fmt::format("{:g}", value));
  return svg + "</svg>";
}

}  // namespace onnxquant
