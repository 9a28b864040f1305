#pragma once

#include <memory>
#include <span>
#include <string>

namespace onnxquant {

struct Point {
  float x = 0;
  float y = 0;
};

/// Each value is a colour in the form 0xRRGGBB.
enum class Color : unsigned {
  ink = 0x1F2430,
  faint = 0x6B7280,
  grid = 0xE3E6EB,
  blue = 0x2563A8,
  pale_blue = 0xA9C6E8,
  orange = 0xD9730D,
  green = 0x2B8A57
};

/// A white image to draw on. The origin is at the top left, and a unit is two pixels.
class Canvas {
 public:
  enum class Anchor { start, middle, end };
  static constexpr float usual_size = 12;

  Canvas(float width, float height);
  Canvas(const Canvas&) = delete;
  Canvas& operator=(const Canvas&) = delete;
  ~Canvas();

  void rectangle(Point corner, float width, float height, Color color);
  void line(std::span<const Point> points, Color color, float width = 1);
  void dot(Point centre, float radius, Color color);

  /// Draws one line of text, centred vertically on `at.y`. Control characters are shown escaped.
  void text(Point at, const std::string& text, Anchor anchor = Anchor::start, Color color = Color::ink,
            float size = usual_size);

  /// Returns `text`, with its middle replaced by an ellipsis if it is wider than `width`.
  [[nodiscard]] static std::string shortened(const std::string& text, float width, float size = usual_size);
  [[nodiscard]] static float width_of(const std::string& text, float size = usual_size);

  [[nodiscard]] std::string png() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Returns a round distance between the ticks of an axis that spans `length`.
double tick_step(double length);

}  // namespace onnxquant
