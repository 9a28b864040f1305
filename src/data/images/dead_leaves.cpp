#include <algorithm>
#include <array>

#include "data/images/image.h"

namespace onnxquant {
namespace {

using Colour = std::array<double, 3>;

// The channels share most of their variation, as they do in photographs.
Colour draw_colour(Random& random, double brightness, double contrast, double saturation) {
  const double light = brightness + (contrast * random.normal());
  const double warmth = saturation * random.normal();
  const double green = saturation / 2 * random.normal();
  return {light + warmth - green, light + green, light - warmth - green};
}

// Draws a rotated ellipse or rectangle that is shaded from one side to the other, and sometimes has stripes.
void draw_leaf(Image& image, Random& random, double radius, const Colour& colour) {
  const auto height = static_cast<double>(image.size().height);
  const auto width = static_cast<double>(image.size().width);
  const double middle_y = height * random.uniform();
  const double middle_x = width * random.uniform();
  const double angle = std::numbers::pi * random.uniform();
  const double cosine = std::cos(angle) / radius;
  const double sine = std::sin(angle) / radius;
  const double slimness = std::exp(2 * random.uniform());
  const double shading = 25 * random.normal();
  const double stripes = random.below(6) == 0 ? 40 * random.uniform() : 0;
  const bool has_corners = random.below(3) == 0;

  const auto bound = [](double position, double size) {
    return static_cast<std::size_t>(std::clamp(position, 0.0, size));
  };
  const double reach = 1.5 * radius;
  for (std::size_t y = bound(middle_y - reach, height); y < bound(middle_y + reach, height); ++y) {
    for (std::size_t x = bound(middle_x - reach, width); x < bound(middle_x + reach, width); ++x) {
      const double down = static_cast<double>(y) - middle_y;
      const double right = static_cast<double>(x) - middle_x;
      const double along = (right * cosine) + (down * sine);
      const double across = slimness * ((down * cosine) - (right * sine));
      if ((has_corners ? std::max(along * along, across * across) : (along * along) + (across * across)) > 1) continue;
      const double shade = (shading * across) + (stripes > 0 ? stripes * std::sin(stripes * along) : 0);
      std::ranges::transform(colour, image.pixel(y, x).begin(), [&](double level) {
        return static_cast<std::uint8_t>(std::clamp(level + shade, 0.0, 255.0));
      });
    }
  }
}

}  // namespace

Image dead_leaves(Random& random) {
  constexpr std::array<Size, 3> sizes{{{360, 480}, {480, 360}, {400, 400}}};
  constexpr double largest_radius = 300;
  const Size size = sizes.at(random.below(sizes.size()));
  const double brightness = 115 + (30 * random.normal());
  const double contrast = 35 + (45 * random.uniform());
  const double saturation = 45 * random.uniform();
  const double smallest_radius = 3 * std::exp(2.2 * random.uniform());

  // The image is drawn larger and then scaled down, which softens the edges as a lens does.
  Image image({size.height * 3 / 2, size.width * 3 / 2}, 3);
  std::ranges::fill(image.bytes(), static_cast<std::uint8_t>(std::clamp(brightness, 0.0, 255.0)));
  for (double covered = 0; covered < static_cast<double>(image.bytes().size());) {
    // A density of 1 / radius^3 gives each octave of sizes the same area.
    const double radius = std::min(smallest_radius / std::sqrt(1 - random.uniform()), largest_radius);
    draw_leaf(image, random, radius, draw_colour(random, brightness, contrast, saturation));
    covered += 1.5 * radius * radius;
  }
  return resample(std::move(image), size, Filter::bilinear);
}

}  // namespace onnxquant
