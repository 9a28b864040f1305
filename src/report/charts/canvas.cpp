#include "report/charts/canvas.h"

#include <plutovg/plutovg.h>

#include <cmath>

#include "base/error.h"
#include "base/formatting/encoding.h"

namespace onnxquant {

// NOLINTBEGIN(modernize-avoid-c-arrays): the assembler's labels have no size.
asm(".pushsection .rodata\n"
    "onnxquant_font_start: .incbin \"" ONNXQUANT_FONT
    "\"\n"
    "onnxquant_font_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char onnxquant_font_start[], onnxquant_font_end[];
// NOLINTEND(modernize-avoid-c-arrays)

namespace {

constexpr float pixels_per_unit = 2;

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

plutovg_font_face_t* font() {
  static const Owned<plutovg_font_face_t> face(
      plutovg_font_face_load_from_data(
          onnxquant_font_start, static_cast<unsigned>(onnxquant_font_end - onnxquant_font_start), 0, nullptr, nullptr),
      plutovg_font_face_destroy);
  if (!face) fail("the built-in font cannot be read.");
  return face.get();
}

}  // namespace

struct Canvas::State {
  Owned<plutovg_surface_t> surface{nullptr, plutovg_surface_destroy};
  Owned<plutovg_canvas_t> canvas{nullptr, plutovg_canvas_destroy};

  [[nodiscard]] plutovg_canvas_t* in(Color color) const {
    const auto channel = [&](unsigned shift) {
      return static_cast<float>((static_cast<unsigned>(color) >> shift) & 0xFFU) / 255;
    };
    plutovg_canvas_set_rgb(canvas.get(), channel(16), channel(8), channel(0));
    return canvas.get();
  }
};

Canvas::Canvas(float width, float height) : state_(std::make_unique<State>()) {
  state_->surface.reset(
      plutovg_surface_create(static_cast<int>(width * pixels_per_unit), static_cast<int>(height * pixels_per_unit)));
  if (!state_->surface) fail("cannot make an image of {} by {}.", width, height);
  const plutovg_color_t white{1, 1, 1, 1};
  plutovg_surface_clear(state_->surface.get(), &white);
  state_->canvas.reset(plutovg_canvas_create(state_->surface.get()));
  plutovg_canvas_scale(state_->canvas.get(), pixels_per_unit, pixels_per_unit);
}

Canvas::~Canvas() = default;

void Canvas::rectangle(Point corner, float width, float height, Color color) {
  plutovg_canvas_fill_rect(state_->in(color), corner.x, corner.y, width, height);
}

void Canvas::line(std::span<const Point> points, Color color, float width) {
  plutovg_canvas_t* canvas = state_->in(color);
  for (const Point& point : points)
    (&point == points.data() ? plutovg_canvas_move_to : plutovg_canvas_line_to)(canvas, point.x, point.y);
  plutovg_canvas_set_line_width(canvas, width);
  plutovg_canvas_stroke(canvas);
}

void Canvas::dot(Point centre, float radius, Color color) {
  plutovg_canvas_circle(state_->in(color), centre.x, centre.y, radius);
  plutovg_canvas_fill(state_->canvas.get());
}

void Canvas::text(Point at, const std::string& text, Anchor anchor, Color color, float size) {
  constexpr float middle_of_letters = 0.35F;
  const float left = at.x - (width_of(text, size) * static_cast<float>(anchor) / 2);
  plutovg_canvas_set_font(state_->canvas.get(), font(), size);
  plutovg_canvas_fill_text(state_->in(color), one_line(text).c_str(), -1, PLUTOVG_TEXT_ENCODING_UTF8, left,
                           at.y + (middle_of_letters * size));
}

float Canvas::width_of(const std::string& text, float size) {
  return plutovg_font_face_text_extents(font(), size, one_line(text).c_str(), -1, PLUTOVG_TEXT_ENCODING_UTF8, nullptr);
}

std::string Canvas::shortened(const std::string& text, float width, float size) {
  const auto starts_letter = [&](std::size_t at) { return (static_cast<unsigned char>(text[at]) & 0xC0U) != 0x80; };
  constexpr std::size_t longest = 400;
  std::string result = text;
  for (std::size_t kept = std::min(text.size(), longest); kept > 0 && width_of(result, size) > width; --kept) {
    const std::size_t head = kept / 2;
    const std::size_t tail = text.size() - (kept - head) + 1;
    if (starts_letter(head) && starts_letter(tail)) result = text.substr(0, head) + "…" + text.substr(tail);
  }
  return result;
}

std::string Canvas::png() const {
  std::string bytes;
  const auto append = [](void* target, void* data, int size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(data), static_cast<std::size_t>(size));
  };
  if (!plutovg_surface_write_to_png_stream(state_->surface.get(), append, &bytes)) fail("cannot encode the image.");
  return bytes;
}

double tick_step(double length) {
  if (length <= 0) return 1;
  const double power = std::pow(10, std::floor(std::log10(length / 4)));
  const double steps = length / 4 / power;
  if (steps > 5) return 10 * power;
  return (steps > 2 ? 5 : std::ceil(steps)) * power;
}

}  // namespace onnxquant
