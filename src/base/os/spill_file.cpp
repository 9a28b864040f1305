#include "base/os/spill_file.h"

#include <fcntl.h>
#include <sys/mman.h>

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

}  // namespace

SpillFile::SpillFile() {
  std::string path = spill_folder() / "quantize-spill-XXXXXX";
  file_ = std::make_shared<Descriptor>(::mkostemp(path.data(), O_CLOEXEC));
  if (!*file_) fail_to_spill();
  ::unlink(path.c_str());
}

Buffer SpillFile::spill(const Buffer& buffer) {
  // Each buffer takes a mapping, of which a process may have only some 65,000. This is a multiple of any page size.
  constexpr std::size_t unit = std::size_t{256} << 10U;
  const std::size_t size = buffer.size();
  if (size < unit || buffer.is_mapped()) return buffer;
  const std::size_t room = (size + unit - 1) / unit * unit;
  const auto offset = static_cast<off_t>(size_.fetch_add(room));
  for (std::string_view rest = buffer.text(); !rest.empty();) {
    const ssize_t count =
        ::pwrite(file_->get(), rest.data(), rest.size(), offset + static_cast<off_t>(size - rest.size()));
    if (count < 0 && errno != EINTR) fail_to_spill();
    if (count > 0) rest.remove_prefix(static_cast<std::size_t>(count));
  }
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file_->get(), offset);
  if (start == MAP_FAILED) fail_to_spill();
  std::shared_ptr<const void> owner(start, [file = file_, size, room, offset](void* mapping) {
    ::munmap(mapping, size);
    // A file system that cannot do this frees the space when the file is closed.
    ::fallocate(file->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, static_cast<off_t>(room));
  });
  return {std::move(owner), {static_cast<const std::byte*>(start), size}, /*is_mapped=*/true};
}

}  // namespace onnxquant
