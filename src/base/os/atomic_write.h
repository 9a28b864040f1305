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

/// Whether `path` is a device, a pipe or an open descriptor, and so no place for a file.
bool is_stream(const std::filesystem::path& path);

/// Rejects a path that could not be written, without creating anything.
void check_writable(const std::filesystem::path& path);

/// The temporary files of runs that were killed. Clearing them takes a listing of the folder.
enum class Leftovers { cleared, left };

/// Writes each file under a temporary name beside its place, and only then renames them all, in order.
/// A failure, or an interrupt while writing, leaves earlier files as they were and no temporary one.
/// Missing folders are created. A stream, such as /dev/null, is written to directly.
void write_atomically(std::span<const FileContent> files, Leftovers leftovers = Leftovers::cleared);

/// The same for a single file.
inline void write_file(const std::filesystem::path& path, std::string bytes, Leftovers leftovers = Leftovers::cleared) {
  write_atomically(std::array{FileContent{path, {Buffer::own(std::move(bytes))}}}, leftovers);
}

}  // namespace onnxquant
