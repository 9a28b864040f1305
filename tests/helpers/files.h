#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/graph/model.h"

namespace onnxquant {

#ifdef ONNXQUANT_SANITIZED
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

/// A temporary folder, which is removed with all its contents on destruction.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder(Folder&&) = delete;
  Folder& operator=(const Folder&) = delete;
  Folder& operator=(Folder&&) = delete;
  ~Folder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  std::filesystem::path write(const std::string& name, const std::string& bytes) const;
  std::filesystem::path save(const std::string& name, const Model& model, bool with_sidecar = false) const;
  std::filesystem::path save_npz(const std::string& name, const Feed& arrays, bool deflated = false) const;
  [[nodiscard]] std::string read(const std::string& name) const;
  /// Returns the sorted relative paths of all files, including hidden ones.
  [[nodiscard]] std::vector<std::string> files() const;

  struct Finished {
    int status = 0;
    std::string out;
    std::string err;
  };
  /// Runs the `quantize` program here. A shell reads `arguments`, runs `before` first, and puts `wrapper` before the
  /// program.
  Finished quantize(const std::string& arguments, const std::string& before = "true",
                    const std::string& wrapper = "") const;

 private:
  std::filesystem::path path_;
};

/// Returns the path of a file in the repository.
std::filesystem::path project_file(const std::string& name);

/// Returns ASCII text as UTF-8 and as UTF-16 of both byte orders, each with its byte-order mark.
std::vector<std::string> with_byte_order_marks(std::string_view text);

/// Returns the bytes of an .npy file.
std::string npy_bytes(const std::string& description, const std::string& shape, std::string_view data,
                      bool fortran = false);
std::string npy_bytes(const Tensor& tensor);

}  // namespace onnxquant
