#pragma once

#include <filesystem>
#include <memory>

namespace onnxquant {

class Descriptor;

/// A file without a name on any disk, for a library that can only write to a path. It cannot be left behind.
class ScratchFile {
 public:
  enum class Content { kept, discarded };

  explicit ScratchFile(Content content);

  /// All scratch files are in one folder.
  [[nodiscard]] std::filesystem::path path() const;

 private:
  std::shared_ptr<Descriptor> descriptor_;
};

}  // namespace onnxquant
