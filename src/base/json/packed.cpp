#include "base/json/packed.h"

#include <openssl/evp.h>
#include <zlib.h>

#include <limits>
#include <memory>

#include "base/error.h"

namespace onnxquant {
namespace {

const Bytef* unsigned_view(std::string_view text) { return reinterpret_cast<const Bytef*>(text.data()); }
Bytef* unsigned_data(std::string& text) { return reinterpret_cast<Bytef*>(text.data()); }

constexpr std::size_t longest = std::numeric_limits<int>::max() / 2;

}  // namespace

std::string pack(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string deflated(size, '\0');
  if (compress2(unsigned_data(deflated), &size, unsigned_view(bytes), bytes.size(), Z_BEST_SPEED) != Z_OK ||
      size > longest)
    fail("cannot compress {} bytes.", bytes.size());
  std::string text((4 * ((size + 2) / 3)) + 1, '\0');
  text.resize(
      static_cast<std::size_t>(EVP_EncodeBlock(unsigned_data(text), unsigned_view(deflated), static_cast<int>(size))));
  return text;
}

std::string unpack(std::string_view text, std::size_t most_bytes) {
  std::string deflated(text.size(), '\0');
  const int size = text.size() > longest
                       ? -1
                       : EVP_DecodeBlock(unsigned_data(deflated), unsigned_view(text), static_cast<int>(text.size()));
  z_stream stream{.next_in = unsigned_data(deflated), .avail_in = static_cast<uInt>(std::max(size, 0))};
  int status = inflateInit(&stream);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  std::string bytes;
  std::string chunk(std::size_t{1} << 16U, '\0');
  while (status == Z_OK && bytes.size() <= most_bytes) {
    stream.next_out = unsigned_data(chunk);
    stream.avail_out = static_cast<uInt>(chunk.size());
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.append(chunk, 0, chunk.size() - stream.avail_out);
  }
  if (status != Z_STREAM_END || bytes.size() > most_bytes) fail("the packed text '{:.16}...' is damaged.", text);
  return bytes;
}

}  // namespace onnxquant
