#pragma once

#include <cstdio>
#include <filesystem>
#include <vector>

#include "base/buffer.h"

namespace onnxquant {

/// A file's bytes: mapped where it is a regular file, and read to its end where it is a pipe.
Buffer read_file(const std::filesystem::path& path);

Buffer read_standard_input();
void write_standard_output(std::string_view bytes);

/// The same for text of which a reader such as `head` may want only the start.
void write_result(std::string_view text);

/// Gives the pages of a mapped file back to the system; reading them again is still allowed.
/// `bytes` must lie in a mapped file or be of no further use.
void release_pages(std::span<const std::byte> bytes);

bool is_terminal(std::FILE* stream);

/// Whether what is written to `path` comes out of standard output, as with `-` and /dev/stdout.
bool is_standard_output(const std::filesystem::path& path);

/// Empty where it is not set.
std::string environment_variable(const char* name);

/// In natural order, and without hidden ones. Links to folders are followed, but each folder is listed once,
/// and under its real path where it has one here.
std::vector<std::filesystem::path> files_below(const std::filesystem::path& folder);

class Descriptor;

/// Waits for, and holds, a lock that other processes see. The file and its folder are created, and stay.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);

 private:
  std::shared_ptr<Descriptor> descriptor_;
};

}  // namespace onnxquant
