#pragma once

#include <atomic>

#include "base/buffer.h"

namespace onnxquant {

class Descriptor;

/// Keeps large buffers on disk instead of in memory. The file lies in $TMPDIR and has no name, so it is never left
/// behind.
class SpillFile {
 public:
  SpillFile();

  /// Returns a mapped copy of `buffer`, whose disk space is freed with its last use. Small buffers are returned as they
  /// are. Several threads may call this at once.
  Buffer spill(const Buffer& buffer);

 private:
  std::shared_ptr<Descriptor> file_;
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace onnxquant
