#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "base/buffer.h"

namespace onnxquant {

struct FileContent {
  std::filesystem::path path;
  std::vector<Buffer> parts;
  /// A new file gives others no permission that is not among these, such as those of the file that it is made from.
  std::filesystem::perms most_permissions = std::filesystem::perms::all;

  /// Returns the mode to create the file with, before the umask applies.
  [[nodiscard]] unsigned new_mode() const { return 0600U | (0666U & static_cast<unsigned>(most_permissions)); }
};

class Descriptor;

/// Writes a new file through to the disk, and gives it the permissions of the file at `place`, which it will replace.
void fill_file(const Descriptor& file, const std::filesystem::path& place, std::span<const Buffer> parts);

inline std::uint64_t total_size(std::span<const FileContent> files) {
  std::uint64_t size = 0;
  for (const FileContent& file : files) {
    for (const Buffer& part : file.parts) size += part.size();
  }
  return size;
}

/// Whether `path` is a device, a pipe or an open descriptor, which must be written to and cannot be replaced.
bool is_stream(const std::filesystem::path& path);

/// Throws a usage error if `path` could not be written. Creates nothing.
void check_writable(const std::filesystem::path& path);

/// Removes the temporary files that killed runs have left in a folder.
void clear_leftovers(const std::filesystem::path& folder);

/// Whether to remove the temporary files that killed runs left behind, which costs a listing of the folder.
enum class Leftovers { cleared, left };

/// Writes each file under a temporary name in its destination's folder, and only then renames them all, in order. After
/// a failure, or an interrupt while writing, existing files are unchanged and no temporary file remains. Missing
/// folders are created. A stream, such as /dev/null, is written to directly.
void write_atomically(std::span<const FileContent> files, Leftovers leftovers = Leftovers::cleared);

inline void write_file(const std::filesystem::path& path, std::string bytes, Leftovers leftovers = Leftovers::cleared) {
  write_atomically(std::array{FileContent{path, {Buffer::own(std::move(bytes))}}}, leftovers);
}

}  // namespace onnxquant
