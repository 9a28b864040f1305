#include <png.h>

#include <cstring>
#include <memory>

#include "base/formatting/text.h"
#include "data/images/codecs.h"

namespace onnxquant {
namespace {

struct Reader {
  png_structp png = nullptr;
  png_infop info = nullptr;
  std::string_view rest;
};

void read_bytes(png_structp png, png_bytep into, std::size_t count) {
  std::string_view& rest = static_cast<Reader*>(png_get_io_ptr(png))->rest;
  if (count > rest.size()) fail("it is cut short.");
  std::memcpy(into, unsigned_bytes(rest), count);
  rest.remove_prefix(count);
}

}  // namespace

Decoded decode_png(std::string_view bytes) {
  Reader reader{.rest = bytes};
  const auto destroy = [](Reader* owned) { png_destroy_read_struct(&owned->png, &owned->info, nullptr); };
  const std::unique_ptr<Reader, decltype(destroy)> owner(&reader, destroy);
  // libpng's warnings are ignored, since they concern colour profiles and text chunks, which are not used.
  reader.png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, png_const_charp text) { fail("{}.", text); },
      [](png_structp, png_const_charp) {});
  reader.info = png_create_info_struct(reader.png);
  if (reader.info == nullptr) throw std::bad_alloc();
  png_set_read_fn(reader.png, &reader, read_bytes);
  png_read_info(reader.png, reader.info);
  png_set_expand(reader.png);
  png_set_strip_16(reader.png);
  png_set_strip_alpha(reader.png);
  png_set_gray_to_rgb(reader.png);
  const int passes = png_set_interlace_handling(reader.png);
  png_read_update_info(reader.png, reader.info);

  Decoded decoded{
      .image = Image({png_get_image_height(reader.png, reader.info), png_get_image_width(reader.png, reader.info)}, 3)};
  if (png_get_rowbytes(reader.png, reader.info) != decoded.image.row(0).size()) fail("its pixels cannot be made RGB.");
  for (int pass = 0; pass < passes; ++pass) {
    for (std::size_t y = 0; y < decoded.image.size().height; ++y)
      png_read_row(reader.png, decoded.image.row(y).data(), nullptr);
  }
  png_read_end(reader.png, reader.info);
  png_uint_32 length = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(reader.png, reader.info, &length, &exif) != 0)
    decoded.exif.assign(reinterpret_cast<const char*>(exif), length);
  return decoded;
}

}  // namespace onnxquant
