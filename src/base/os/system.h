#pragma once

#include <cstdio>
#include <filesystem>
#include <vector>

#include "base/buffer.h"

namespace onnxquant {

/// Returns a file's bytes. A regular file is memory-mapped, and a pipe is read to its end.
Buffer read_file(const std::filesystem::path& path);

Buffer read_standard_input();
void write_standard_output(std::string_view bytes);

/// Like `write_standard_output`, but ignores a closed pipe, since a reader such as `head` may want only the start.
void write_result(std::string_view text);

/// Releases the physical pages of a mapped file, which can still be read again afterwards. `bytes` must either lie in a
/// mapped file or never be used again.
void release_pages(std::span<const std::byte> bytes);

/// Releases the pages of a buffer that lies in a mapped file, and leaves any other alone.
inline void release_if_mapped(const Buffer& buffer) {
  if (buffer.is_mapped()) release_pages(buffer.bytes());
}

bool is_terminal(std::FILE* stream);

/// Whether what is written to `path` comes out of standard output, as with `-` and /dev/stdout.
bool is_standard_output(const std::filesystem::path& path);

/// Returns the variable's value, or an empty string if it is not set.
std::string environment_variable(const char* name);

/// Lists the files in `folder` and its subfolders, in natural order and without hidden ones. Links to folders are
/// followed, but each folder is listed only once, and under its real path if that lies inside `folder`.
std::vector<std::filesystem::path> files_below(const std::filesystem::path& folder);

/// Whether `path` is `folder` or lies in it, once all links are resolved. Neither needs to exist.
bool lies_within(const std::filesystem::path& path, const std::filesystem::path& folder);

/// Whether a file of `folder` really is one, and no link to another place. The Hub's cache keeps every file of a model
/// as a link to a blob, and those count as its own.
bool is_own_file_of(const std::filesystem::path& file, const std::filesystem::path& folder);

class Descriptor;

/// Waits for an exclusive lock between processes, and holds it. The lock file and its folder are created, and remain.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);

  /// That is not so on a file system without locks, such as some network drives.
  [[nodiscard]] bool is_held() const { return descriptor_ != nullptr; }

 private:
  std::shared_ptr<Descriptor> descriptor_;
};

}  // namespace onnxquant
