#include "data/tensors/npy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/formatting/encoding.h"
#include "base/formatting/text.h"
#include "base/limits.h"

namespace onnxquant {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 1U << 16U;
constexpr std::size_t max_item_bytes = 1U << 24U;

// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }
std::string_view value_after(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) fail("its header has no '{}'.", key);
  return trim(header.substr(colon + 1));
}

std::string to_row_major(const std::string& bytes, const Shape& shape, std::size_t item_bytes) {
  std::vector<std::size_t> strides(shape.size(), item_bytes);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * static_cast<std::size_t>(shape[axis]);
  std::string result(bytes.size(), '\0');
  for (std::size_t element = 0; element * item_bytes < bytes.size(); ++element) {
    std::size_t target = 0;
    for (std::size_t axis = 0, rest = element; axis < shape.size(); ++axis) {
      target += rest % static_cast<std::size_t>(shape[axis]) * strides[axis];
      rest /= static_cast<std::size_t>(shape[axis]);
    }
    std::memcpy(&result[target], &bytes[element * item_bytes], item_bytes);
  }
  return result;
}

// Converts a fixed-width, zero-padded NumPy string of bytes or of UTF-32 to a std::string.
std::string decode_string(std::string_view item, std::size_t character_bytes) {
  std::string text;
  for (std::size_t at = 0; at < item.size(); at += character_bytes) {
    char32_t code = 0;
    std::memcpy(&code, &item[at], character_bytes);
    if (character_bytes == 1) text += item[at];
    if (character_bytes > 1) append_utf8(text, code);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace

NpyArray::NpyArray(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {
  std::array<char, 8> start{};
  if (source_->size() >= start.size()) source_->read(0, start);
  if (!std::string_view(start.data(), start.size()).starts_with(magic)) fail("is not a NumPy array.");

  std::array<char, 4> length_bytes{};
  const std::size_t length_size = start[magic.size()] == 1 ? 2 : 4;
  source_->read(start.size(), std::span(length_bytes).first(length_size));
  const auto length = std::bit_cast<std::uint32_t>(length_bytes);
  if (length > max_header_bytes) fail("its header is damaged.");
  std::string header(length, '\0');
  source_->read(start.size() + length_size, header);
  data_offset_ = start.size() + length_size + length;
  parse_header(header);

  const std::uint64_t available = source_->size() - std::min(source_->size(), data_offset_);
  if (element_count(shape_) > available / item_bytes_) {
    fail("is cut short: {} bytes cannot hold an array of shape {}.", available, to_string(shape_));
  }
}

void NpyArray::parse_header(std::string_view header) {
  const std::string_view description = value_after(header, "descr");
  if (!description.starts_with('\'') && !description.starts_with('"')) {
    fail("is a structured array. Store each input as a plain array.");
  }
  parse_type(description.substr(1, description.find(description[0], 1) - 1));

  const std::string_view tuple = value_after(header, "shape");
  if (!tuple.starts_with('(')) fail("its header is damaged.");
  for (const std::string& part : split(tuple.substr(1, tuple.find(')') - 1), ',')) {
    // Python 2 wrote long integers with an L.
    const auto size = parse_number<std::int64_t>(part.substr(0, part.find('L')));
    if (!size && !part.empty()) fail("its header is damaged.");
    if (size) shape_.push_back(*size);
  }
  fortran_order_ = shape_.size() > 1 && value_after(header, "fortran_order").starts_with("True");
}

void NpyArray::parse_type(std::string_view description) {
  const char kind = description.size() > 1 ? description[1] : '?';
  if (kind == 'O') {
    fail(
        "holds pickled Python objects, which are not read. For samples of differing shapes, use a folder with one "
        "file for each.");
  }
  big_endian_ = description.starts_with('>');
  const std::size_t width = description.size() > 2 ? parse_number<std::uint32_t>(description.substr(2)).value_or(0) : 0;
  item_bytes_ = kind == 'U' ? 4 * width : width;
  word_bytes_ = kind == 'c' ? width / 2 : width;
  if (kind == 'U' || kind == 'S') {
    type_ = ElementType::string;
    word_bytes_ = kind == 'U' ? 4 : 1;
  } else if (kind == 'b' && width == 1) {
    type_ = ElementType::boolean;
  } else {
    const std::map<char, std::string_view> families{{'f', "float"}, {'i', "int"}, {'u', "uint"}, {'c', "complex"}};
    const std::string_view family = families.contains(kind) ? families.at(kind) : "";
    type_ = parse_element_type(fmt::format("{}{}", family, 8 * width)).value_or(ElementType::undefined);
  }
  if (type_ == ElementType::undefined || item_bytes_ == 0 || item_bytes_ > max_item_bytes) {
    fail("has the NumPy type '{:.20}', which ONNX does not have.", description);
  }
}

std::string NpyArray::read_elements(std::size_t first, std::size_t count) {
  const auto read = [&](std::size_t from, std::size_t elements) {
    // Against the limit, a wide item such as a string counts as one value for each 8 bytes.
    if (std::max(elements, elements * item_bytes_ / 8) > most_input_values) {
      fail("the array of shape {} would be read in a piece that is over the limit of {} values.{}", to_string(shape_),
           most_input_values, fortran_order_ ? " Save it in C order, which is read by the sample." : "");
    }
    std::string bytes(elements * item_bytes_, '\0');
    source_->read(data_offset_ + (from * item_bytes_), bytes);
    return bytes;
  };
  if (!fortran_order_) return read(first, count);
  if (!row_major_) row_major_ = to_row_major(read(0, element_count(shape_)), shape_, item_bytes_);
  return row_major_->substr(first * item_bytes_, count * item_bytes_);
}

Tensor NpyArray::decode(std::string bytes, Shape shape) const {
  for (std::size_t at = 0; big_endian_ && at < bytes.size(); at += word_bytes_) {
    std::ranges::reverse(std::span(bytes).subspan(at, word_bytes_));
  }
  if (type_ != ElementType::string) return {type_, std::move(shape), Buffer::own(std::move(bytes))};
  std::vector<std::string> strings;
  for (std::size_t at = 0; at < bytes.size(); at += item_bytes_) {
    strings.push_back(decode_string(std::string_view(bytes).substr(at, item_bytes_), word_bytes_));
  }
  return {std::move(shape), std::move(strings)};
}

Tensor NpyArray::read_all() { return decode(read_elements(0, element_count(shape_)), shape_); }

Tensor NpyArray::read_rows(std::size_t first, std::size_t count) {
  const std::size_t row = element_count(std::span(shape_).subspan(1));
  Shape shape = shape_;
  shape[0] = static_cast<std::int64_t>(count);
  return decode(read_elements(first * row, count * row), std::move(shape));
}

std::map<std::string, NpyArray> open_npz(const std::filesystem::path& path) {
  constexpr std::string_view suffix = ".npy";
  std::map<std::string, NpyArray> arrays;
  for (auto& entry : open_archive(path)) {
    if (!entry.first.ends_with(suffix) || entry.first.starts_with("__MACOSX/")) continue;
    const std::string name = entry.first.substr(0, entry.first.size() - suffix.size());
    with_context(fmt::format("'{}'", name), [&] { arrays.try_emplace(name, std::move(entry.second)); });
  }
  return arrays;
}

}  // namespace onnxquant
