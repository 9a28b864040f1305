#pragma once

#include <filesystem>
#include <memory>

namespace onnxquant {

class Descriptor;

/// Waits for, and holds, a lock that other processes see. The file and its folder are created, and stay.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);

 private:
  std::shared_ptr<Descriptor> descriptor_;
};

}  // namespace onnxquant
