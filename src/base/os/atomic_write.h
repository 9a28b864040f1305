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
};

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
