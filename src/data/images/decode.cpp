#include "data/images/decode.h"

#include "base/formatting/text.h"
#include "data/images/codecs.h"

namespace onnxquant {
namespace {

// Reads the EXIF orientation from the first TIFF directory. Like image viewers, this ignores damaged EXIF data.
int orientation_in(std::string_view exif) {
  constexpr std::uint32_t orientation_tag = 0x112;
  constexpr std::size_t entry_bytes = 12;
  if (exif.starts_with("Exif") && exif.size() > 6) exif.remove_prefix(6);
  if (exif.size() < 8) return 1;
  const bool big_endian = exif.starts_with("MM");
  const std::size_t directory = number_at(exif, 4, 4, big_endian);
  const std::size_t entries = directory + 2 <= exif.size() ? number_at(exif, directory, 2, big_endian) : 0;
  for (std::size_t entry = 0, at = directory + 2; entry < entries && at + entry_bytes <= exif.size();
       ++entry, at += entry_bytes) {
    if (number_at(exif, at, 2, big_endian) == orientation_tag)
      return static_cast<int>(number_at(exif, at + 8, 2, big_endian));
  }
  return 1;
}

Decoded decode(std::string_view bytes, bool thumbnail) {
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes, thumbnail);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("RIFF")) return decode_webp(bytes);
  if (bytes.starts_with("BM")) return decode_bmp(bytes);
  fail("it is {}.", bytes.empty() ? "empty" : "no JPEG, PNG, WebP or BMP image");
}

}  // namespace

bool is_image_file(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".jfif" || extension == ".png" ||
         extension == ".webp" || extension == ".bmp";
}

bool starts_like_image(std::string_view bytes) {
  return bytes.starts_with("\xFF\xD8") || bytes.starts_with("\x89PNG") || bytes.starts_with("BM") ||
         (bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP");
}

Image decode_image(std::string_view bytes) {
  Decoded decoded = decode(bytes, /*thumbnail=*/false);
  return oriented(std::move(decoded.image), orientation_in(decoded.exif));
}

void check_image(std::string_view bytes) { decode(bytes, /*thumbnail=*/true); }

}  // namespace onnxquant
