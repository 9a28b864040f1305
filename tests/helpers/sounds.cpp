#include "helpers/sounds.h"

#include <sndfile.h>

#include <cmath>
#include <numbers>

#include "base/formatting/text.h"

namespace onnxquant {

std::vector<float> tone(double hertz, double seconds, std::size_t rate) {
  std::vector<float> values(static_cast<std::size_t>(seconds * static_cast<double>(rate)));
  const double step = 2 * std::numbers::pi * hertz / static_cast<double>(rate);
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = static_cast<float>(0.5 * std::sin(step * static_cast<double>(at)));
  return values;
}

void write_sound(const Folder& folder, const std::string& name, const std::vector<float>& values, std::size_t rate,
                 int channels) {
  static const std::map<std::string, std::pair<int, int>> formats{{".wav", {SF_FORMAT_WAV, SF_FORMAT_PCM_16}},
                                                                  {".flac", {SF_FORMAT_FLAC, SF_FORMAT_PCM_16}},
                                                                  {".ogg", {SF_FORMAT_OGG, SF_FORMAT_VORBIS}},
                                                                  {".mp3", {SF_FORMAT_MPEG, SF_FORMAT_MPEG_LAYER_III}}};
  const auto [container, coding] = formats.at(extension_of(name));
  SF_INFO info{.samplerate = static_cast<int>(rate), .channels = channels, .format = container + coding};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(sf_open(folder.write(name, "").c_str(), SFM_WRITE, &info),
                                                           sf_close);
  if (!file || sf_write_float(file.get(), values.data(), std::ssize(values)) != std::ssize(values))
    throw std::runtime_error("cannot write " + name);
}

}  // namespace onnxquant
