#include "support/scratch_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "support/descriptor.h"
#include "support/error.h"

namespace onnxquant {

ScratchFile::ScratchFile(Content content)
    : descriptor_(std::make_shared<Descriptor>(content == Content::kept ? ::memfd_create("onnxquant", MFD_CLOEXEC)
                                                                        : ::open("/dev/null", O_WRONLY | O_CLOEXEC))) {
  if (!*descriptor_) fail("cannot make a scratch file: {}.", last_system_error());
}

std::filesystem::path ScratchFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_->get()); }

ScratchFolder::ScratchFolder() {
  std::error_code error;
  std::string name = (std::filesystem::temp_directory_path(error) / "onnxquant-XXXXXX").string();
  if (error || ::mkdtemp(name.data()) == nullptr) {
    fail("cannot make a temporary folder: {}. Set TMPDIR to a folder that can be written.", last_system_error());
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::detach_file() {
  const std::filesystem::directory_iterator entry(path_);
  if (entry == std::filesystem::directory_iterator()) fail("no file was written to '{}'.", path_.string());
  file_ = std::make_shared<Descriptor>(::open(entry->path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!*file_) fail("cannot open '{}': {}.", entry->path().string(), last_system_error());
  std::filesystem::remove_all(path_);
  return fmt::format("/proc/self/fd/{}", file_->get());
}

}  // namespace onnxquant
