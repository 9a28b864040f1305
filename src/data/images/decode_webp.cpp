#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "base/formatting/text.h"
#include "data/images/codecs.h"

namespace onnxquant {

Decoded decode_webp(std::string_view bytes) {
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(unsigned_bytes(bytes), bytes.size(), &features) != VP8_STATUS_OK)
    fail("it is no valid WebP image.");
  if (features.has_animation != 0) fail("it is an animation.");
  Decoded decoded{.image =
                      Image({static_cast<std::size_t>(features.height), static_cast<std::size_t>(features.width)}, 3)};
  const std::span pixels = decoded.image.bytes();
  if (WebPDecodeRGBInto(unsigned_bytes(bytes), bytes.size(), pixels.data(), pixels.size(), 3 * features.width) ==
      nullptr) {
    fail("its WebP data is damaged or cut short.");
  }
  const WebPData data{.bytes = unsigned_bytes(bytes), .size = bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> container(WebPDemux(&data), WebPDemuxDelete);
  if (WebPChunkIterator exif; container && WebPDemuxGetChunk(container.get(), "EXIF", 1, &exif) != 0) {
    decoded.exif.assign(reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return decoded;
}

}  // namespace onnxquant
