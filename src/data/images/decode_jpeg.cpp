// clang-format off
#include <cstdio>  // jpeglib.h needs it first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <memory>

#include "base/formatting/text.h"
#include "base/limits.h"
#include "data/images/codecs.h"

namespace onnxquant {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;

[[noreturn]] void throw_message(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  state->err->format_message(state, text.data());
  fail("{}.", text.data());
}

// libjpeg only warns about lost data, and fills it with grey. Its other warnings, as for stray bytes, are harmless.
void throw_on_lost_data(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE))
    throw_message(state);
}

std::string exif_of(const jpeg_decompress_struct& state) {
  for (const jpeg_marker_struct* marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with("Exif")) return std::string(data);
  }
  return {};
}

// Converts a CMYK row to RGB. JPEG files store the four inks inverted, as Photoshop writes them.
void inks_to_rgb(std::span<const std::uint8_t> inks, std::span<std::uint8_t> row) {
  for (std::size_t at = 0; at < row.size(); ++at) {
    const auto pixel = inks.subspan(at / 3 * 4, 4);
    row[at] = static_cast<std::uint8_t>(((pixel[at % 3] * pixel[3]) + 127) / 255);
  }
}

}  // namespace

Decoded decode_jpeg(std::string_view bytes, bool thumbnail) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct state{};
  state.err = jpeg_std_error(&errors);
  errors.error_exit = throw_message;
  errors.emit_message = throw_on_lost_data;
  jpeg_create_decompress(&state);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(&state, jpeg_destroy_decompress);
  jpeg_mem_src(&state, unsigned_bytes(bytes), bytes.size());
  jpeg_save_markers(&state, exif_marker, 0xFFFF);
  jpeg_read_header(&state, TRUE);
  if (std::size_t{state.image_width} * state.image_height > most_pixels) fail("it has over 250 million pixels.");

  const bool has_inks = state.num_components == 4;
  state.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  state.scale_num = 1;
  state.scale_denom = thumbnail ? 8 : 1;
  jpeg_start_decompress(&state);
  Decoded decoded{.image = Image({state.output_height, state.output_width}, 3), .exif = exif_of(state)};
  std::vector<std::uint8_t> inks(has_inks ? std::size_t{4} * state.output_width : 0);
  for (std::size_t y = 0; y < state.output_height; ++y) {
    JSAMPROW row = has_inks ? inks.data() : decoded.image.row(y).data();
    jpeg_read_scanlines(&state, &row, 1);
    if (has_inks) inks_to_rgb(inks, decoded.image.row(y));
  }
  return decoded;
}

}  // namespace onnxquant
