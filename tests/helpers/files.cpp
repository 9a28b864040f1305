#include "helpers/files.h"

#include <fmt/ranges.h>
#include <sys/wait.h>
#include <zip.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <list>
#include <stdexcept>

#include "base/os/system.h"
#include "model/graph/save.h"

namespace onnxquant {

namespace fs = std::filesystem;

Folder::Folder() {
  std::string pattern = (fs::temp_directory_path() / "onnxquant-test-XXXXXX").string();
  if (::mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("no temporary folder");
  path_ = pattern;
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Folder::write(const std::string& name, const std::string& bytes) const {
  fs::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

fs::path Folder::save(const std::string& name, const Model& model, bool with_sidecar) const {
  write_atomically(model_files(model, path_ / name, with_sidecar));
  return path_ / name;
}

fs::path Folder::save_npz(const std::string& name, const Feed& arrays, bool deflated) const {
  fs::create_directories((path_ / name).parent_path());
  zip_t* archive = zip_open((path_ / name).c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  std::list<std::string> contents;
  for (const auto& [key, tensor] : arrays) {
    const std::string& bytes = contents.emplace_back(npy_bytes(tensor));
    const auto entry =
        zip_file_add(archive, (key + ".npy").c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
    zip_set_file_compression(archive, entry, deflated ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0);
  }
  if (zip_close(archive) != 0) throw std::runtime_error("cannot write " + name);
  return path_ / name;
}

std::string Folder::read(const std::string& name) const { return std::string(read_file(path_ / name).text()); }

std::vector<std::string> Folder::files() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(path_)) {
    if (!entry.is_directory()) names.push_back(entry.path().lexically_relative(path_).string());
  }
  std::ranges::sort(names);
  return names;
}

Folder::Finished Folder::quantize(const std::string& arguments, const std::string& before,
                                  const std::string& wrapper) const {
  const Folder streams;
  const std::string command =
      fmt::format("cd '{}' && ({}; {} '{}' {}) </dev/null >'{}' 2>'{}'", path_.string(), before, wrapper,
                  ONNXQUANT_PROGRAM, arguments, (streams / "out").string(), (streams / "err").string());
  // NOLINTNEXTLINE(concurrency-mt-unsafe, bugprone-command-processor): these tests are about calls from a shell.
  const int status = std::system(command.c_str());
  return {
      .status = WIFEXITED(status) ? WEXITSTATUS(status) : -1, .out = streams.read("out"), .err = streams.read("err")};
}

fs::path project_file(const std::string& name) { return fs::path(ONNXQUANT_ROOT) / name; }

std::string npy_bytes(const std::string& description, const std::string& shape, std::string_view data, bool fortran) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", description,
                                         fortran ? "True" : "False", shape);
  return fmt::format("\x93NUMPY\x01{0}{1}{0}{2}{3}", '\0', static_cast<char>(header.size()), header, data);
}

std::string npy_bytes(const Tensor& tensor) {
  const ElementType type = tensor.type();
  const char kind = is_floating(type) ? 'f' : is_signed(type) ? 'i' : type == ElementType::boolean ? 'b' : 'u';
  return npy_bytes(fmt::format("<{}{}", kind, traits(type).bits / 8),
                   fmt::format("({}{})", fmt::join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : ""),
                   tensor.data().text());
}

std::vector<std::string> with_byte_order_marks(std::string_view text) {
  std::vector<std::string> forms{"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"};
  forms[0] += text;
  for (const char character : text) {
    forms[1] += {character, '\0'};
    forms[2] += {'\0', character};
  }
  return forms;
}

}  // namespace onnxquant
