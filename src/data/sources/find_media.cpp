#include "data/sources/find_media.h"

#include <set>

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/audio/recording.h"
#include "data/images/decode.h"
#include "data/tensors/tensor_files.h"
#include "data/text/parquet.h"

namespace onnxquant {

FoundMedia find_media(const std::filesystem::path& path, Modality modality, std::optional<std::size_t> rows, Log& log) {
  static const std::set<std::string> other_images{".avif", ".gif", ".heic", ".jxl", ".pgm", ".ppm", ".tif", ".tiff"};
  static const std::set<std::string> other_sounds{".aac", ".aif", ".aiff", ".amr", ".m4a", ".mp4", ".webm", ".wma"};
  const bool is_audio = modality == Modality::audio;
  const std::string_view formats = is_audio ? "WAV, FLAC, OGG or MP3" : "JPEG, PNG, WebP or BMP";
  const std::string_view noun = is_audio ? "recording" : "image";
  std::vector<MediaFile> files;
  std::vector<std::string> unreadable;
  for (const auto& file : std::filesystem::is_directory(path) ? files_below(path) : std::vector{path}) {
    if ((is_audio ? is_audio_file : is_image_file)(file)) files.push_back({file});
    if ((is_audio ? other_sounds : other_images).contains(extension_of(file))) unreadable.push_back(file.string());
  }
  if (!unreadable.empty())
    log.warn("Skipping {} in other formats than {}: {}.", counted(unreadable.size(), noun), formats,
             quoted_list(unreadable, 2));
  Tally tally{.found = files.size() + unreadable.size(), .passed_over = unreadable.size()};
  if (files.empty() && is_parquet(path)) {
    with_context(path.string(), [&] {
      const ParquetReader reader;
      files = reader.media(path, rows);
      tally = reader.tally(path);
    });
  }
  if (files.empty()) fail("{}: holds no {} {}, and no .npz, .npy or .pb file.", path.string(), formats, noun);
  tally.unit = noun;
  return {std::move(files), tally};
}

bool is_sample_file(const std::filesystem::path& path) {
  return is_tensor_file(path) || is_image_file(path) || is_audio_file(path) || extension_of(path) == ".parquet";
}

}  // namespace onnxquant
