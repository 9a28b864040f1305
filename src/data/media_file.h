#pragma once

#include <optional>

#include "base/os/system.h"

namespace onnxquant {

/// An image or a recording. One that lies in a table brings its bytes, and a path that only names it.
struct MediaFile {
  std::filesystem::path path;
  std::optional<Buffer> bytes;

  [[nodiscard]] Buffer read() const { return bytes ? *bytes : read_file(path); }
};

}  // namespace onnxquant
