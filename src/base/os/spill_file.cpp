#include "base/os/spill_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/os/descriptor.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

std::filesystem::path spill_folder() {
  const std::string folder = environment_variable("TMPDIR");
  return folder.empty() ? "/tmp" : folder;
}

[[noreturn]] void fail_to_spill() {
  const std::string cause = last_system_error();
  fail("cannot keep intermediate results in '{}': {}. Set TMPDIR to a folder with more room.", spill_folder().string(),
       cause);
}

// Calls a read or a write, with the number of bytes that are done, until all of `size` are.
template <typename Call>
void transfer(std::size_t size, const Call& call) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = call(done);
    if (count <= 0 && errno != EINTR) fail_to_spill();
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

}  // namespace

bool SpillFile::is_possible() { return ::access(spill_folder().c_str(), W_OK) == 0; }

std::uint64_t SpillFile::room() {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(spill_folder(), error);
  return error ? 0 : space.available;
}

SpillFile::SpillFile() {
  std::string path = spill_folder() / "quantize-spill-XXXXXX";
  file_ = std::make_shared<Descriptor>(::mkostemp(path.data(), O_CLOEXEC));
  if (!*file_) fail_to_spill();
  ::unlink(path.c_str());
}

std::size_t SpillFile::append(std::span<const std::byte> bytes) {
  // Each piece starts where a page of any size can.
  constexpr std::size_t largest_page = std::size_t{64} << 10U;
  const std::size_t offset = size_.fetch_add((bytes.size() + largest_page - 1) / largest_page * largest_page);
  transfer(bytes.size(), [&](std::size_t done) {
    return ::pwrite(file_->get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
  });
  return offset;
}

void SpillFile::read(std::size_t offset, std::span<std::byte> bytes) const {
  transfer(bytes.size(), [&](std::size_t done) {
    return ::pread(file_->get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
  });
}

Buffer SpillFile::spill(const Buffer& buffer) {
  // Each buffer takes a mapping, of which a process may have only some 65,000.
  constexpr std::size_t smallest = std::size_t{256} << 10U;
  const std::size_t size = buffer.size();
  if (size < smallest || buffer.is_mapped()) return buffer;
  const auto offset = static_cast<off_t>(append(buffer.bytes()));
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file_->get(), offset);
  if (start == MAP_FAILED) fail_to_spill();
  std::shared_ptr<const void> owner(start, [file = file_, size, offset](void* mapping) {
    ::munmap(mapping, size);
    // A file system that cannot do this frees the space when the file is closed.
    ::fallocate(file->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, static_cast<off_t>(size));
  });
  return {std::move(owner), {static_cast<const std::byte*>(start), size}, /*is_mapped=*/true};
}

}  // namespace onnxquant
