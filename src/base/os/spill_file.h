#pragma once

#include <atomic>

#include "base/buffer.h"

namespace onnxquant {

class Descriptor;

/// Keeps large buffers on disk instead of in memory. The file lies in $TMPDIR and has no name, so it is never left
/// behind. Several threads may use it at once.
class SpillFile {
 public:
  SpillFile();

  /// Whether the temporary folder is there, and can be written to.
  static bool is_possible();
  /// Returns the bytes that are free there.
  static std::uint64_t room();

  /// Returns a mapped copy of `buffer`, whose disk space is freed with its last use. Small buffers are returned as they
  /// are.
  Buffer spill(const Buffer& buffer);

  /// These two suit many small pieces. `append` returns the offset from which `read` gets the bytes back.
  std::size_t append(std::span<const std::byte> bytes);
  void read(std::size_t offset, std::span<std::byte> bytes) const;

 private:
  std::shared_ptr<Descriptor> file_;
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace onnxquant
