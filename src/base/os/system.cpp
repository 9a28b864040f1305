#include "base/os/system.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/os/descriptor.h"

namespace onnxquant {
namespace {

Buffer read_to_end(int descriptor, std::string_view name) {
  constexpr std::size_t chunk = std::size_t{1} << 16U;
  std::string bytes;
  while (true) {
    const std::size_t filled = bytes.size();
    bytes.resize(filled + chunk);
    const ssize_t count = ::read(descriptor, &bytes[filled], chunk);
    if (count < 0 && errno != EINTR) fail("cannot read {}: {}.", name, last_system_error());
    bytes.resize(filled + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    if (count == 0) return Buffer::own(std::move(bytes));
  }
}

}  // namespace

Buffer read_file(const std::filesystem::path& path) {
  const std::string name = fmt::format("'{}'", path.string());
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) fail("cannot read {}: {}.", name, last_system_error());
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_to_end(file.get(), name);

  const auto size = static_cast<std::size_t>(status.st_size);
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) fail("cannot map {}: {}.", name, last_system_error());
  std::shared_ptr<const void> owner(start, [size](void* mapping) { ::munmap(mapping, size); });
  return {std::move(owner), {static_cast<const std::byte*>(start), size}, /*is_mapped=*/true};
}

Buffer read_standard_input() { return read_to_end(STDIN_FILENO, "standard input"); }

void write_standard_output(std::string_view bytes) {
  if (!write_all(STDOUT_FILENO, bytes)) fail("cannot write to standard output: {}.", last_system_error());
}

void write_result(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE)
    fail("cannot write to standard output: {}.", last_system_error());
}

void release_pages(std::span<const std::byte> bytes) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* start = const_cast<std::byte*>(bytes.data());
  std::size_t size = bytes.size();
  // This is only a hint to the kernel, so an error is ignored.
  if (std::align(page, page, start, size) != nullptr) ::madvise(start, size - (size % page), MADV_DONTNEED);
}

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) == 1; }

bool is_standard_output(const std::filesystem::path& path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1";
}

std::string environment_variable(const char* name) {
  const char* const value =
      std::getenv(name);  // NOLINT(concurrency-mt-unsafe): variables are changed only when the runtime is loaded.
  return value == nullptr ? "" : value;
}

}  // namespace onnxquant
