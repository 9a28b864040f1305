#include <fmt/ranges.h>
#include <zip.h>

#include <algorithm>
#include <list>

#include "base/error.h"
#include "base/formatting/encoding.h"
#include "base/os/system.h"
#include "data/tensors/npy.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

constexpr std::string_view signature = "written by onnxquant";

std::string with_header(const std::string& description, const Shape& shape, std::string_view data) {
  constexpr std::size_t preamble = 10;
  constexpr std::size_t alignment = 64;
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", description,
                                   fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  header.append(alignment - 1 - ((preamble + header.size()) % alignment), ' ') += '\n';
  return fmt::format("\x93NUMPY\x01{}{}{}{}{}", '\0', static_cast<char>(header.size() % 256),
                     static_cast<char>(header.size() / 256), header, data);
}

std::string strings_npy(const Tensor& tensor) {
  std::size_t width = 1;
  for (const std::string& text : tensor.strings()) width = std::max(width, to_utf32(text).size());
  std::u32string padded;
  for (const std::string& text : tensor.strings()) {
    const std::u32string characters = to_utf32(text);
    padded.append(characters).append(width - characters.size(), U'\0');
  }
  return with_header(fmt::format("<U{}", width), tensor.shape(), Buffer::own(std::move(padded)).text());
}

std::string npy_of(const Tensor& tensor) {
  if (tensor.type() == ElementType::string) return strings_npy(tensor);
  const auto [name, bits, kind] = traits(tensor.type());
  if (bits < 8 || tensor.type() == ElementType::bfloat16 || (kind == NumberKind::floating && bits == 8))
    return npy_of(Tensor::of(tensor.shape(), to_floats(tensor)));
  // NumPy's letter for a kind of number is the first letter of the type's name: bool, complex, float, int, uint.
  return with_header(fmt::format("{}{}{}", bits == 8 ? '|' : '<', name.front(), bits / 8), tensor.shape(),
                     tensor.data().text());
}

}  // namespace

std::string npz_bytes(const Feed& feed) {
  // A fixed date, 1 January 1980, keeps the bytes repeatable.
  constexpr zip_uint16_t first_day = 0x21;
  const auto require = [](bool done) {
    if (!done) fail("an .npz archive cannot be made.");
  };
  std::list<std::string> arrays;
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> memory(zip_source_buffer_create(nullptr, 0, 0, nullptr),
                                                                      zip_source_free);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr),
                                                   zip_discard);
  require(archive != nullptr);
  zip_source_keep(memory.get());
  for (const auto& [name, tensor] : feed) {
    const std::string& bytes = arrays.emplace_back(npy_of(tensor));
    const zip_int64_t entry =
        zip_file_add(archive.get(), (name + ".npy").c_str(),
                     zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0), ZIP_FL_ENC_UTF_8);
    require(entry >= 0 && zip_set_file_compression(archive.get(), entry, ZIP_CM_STORE, 0) == 0 &&
            zip_file_set_dostime(archive.get(), entry, 0, first_day, 0) == 0);
  }
  require(zip_set_archive_comment(archive.get(), signature.data(), signature.size()) == 0);
  require(zip_close(archive.get()) == 0);
  std::ignore = archive.release();

  zip_stat_t status;
  require(zip_source_stat(memory.get(), &status) == 0 && zip_source_open(memory.get()) == 0);
  std::string bytes(status.size, '\0');
  require(zip_source_read(memory.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  zip_source_close(memory.get());
  return bytes;
}

// The comment is the last part of an archive.
bool is_own_npz(const std::filesystem::path& path) {
  return std::filesystem::is_regular_file(path) && read_file(path).text().ends_with(signature);
}

}  // namespace onnxquant
