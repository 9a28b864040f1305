#include "base/os/scratch_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/os/descriptor.h"

namespace onnxquant {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_prefix = ".quantize-scratch-";

int open_folder(const fs::path& path) { return ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC); }

// Removes the folders of killed runs. A live run locks its folder before it puts anything in, so that one stays.
void clear_abandoned(const fs::path& parent) {
  std::error_code ignored;
  for (fs::directory_iterator item(parent, ignored); item != fs::directory_iterator(); item.increment(ignored)) {
    if (!item->path().filename().native().starts_with(folder_prefix)) continue;
    const Descriptor folder(open_folder(item->path()));
    struct stat status{};
    if (::fstat(folder.get(), &status) == 0 && status.st_uid == ::geteuid() && !fs::is_empty(item->path(), ignored) &&
        ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(item->path(), ignored);
  }
}

}  // namespace

ScratchFile::ScratchFile(Content content)
    : descriptor_(std::make_shared<Descriptor>(content == Content::kept ? ::memfd_create("onnxquant", MFD_CLOEXEC)
                                                                        : ::open("/dev/null", O_WRONLY | O_CLOEXEC))) {
  if (!*descriptor_) fail("cannot make a scratch file: {}.", last_system_error());
}

std::filesystem::path ScratchFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_->get()); }

int ScratchFile::descriptor() const { return descriptor_->get(); }

ScratchFolder::ScratchFolder() {
  std::error_code error;
  std::string name = (std::filesystem::temp_directory_path(error) / folder_prefix).string() + "XXXXXX";
  if (error || ::mkdtemp(name.data()) == nullptr) {
    fail("cannot make a temporary folder: {}. Set TMPDIR to a folder that can be written.", last_system_error());
  }
  locked_ = name;
  lock_ = std::make_shared<Descriptor>(open_folder(locked_));
  if (::flock(lock_->get(), LOCK_EX) == 0) clear_abandoned(locked_.parent_path());
  // An atomic write locks the folder that it writes into, so the files go into a subfolder of the locked one.
  path_ = locked_ / "files";
  if (!fs::create_directory(path_, error)) {
    fs::remove(locked_, error);
    fail("cannot make a temporary folder in '{}'. Is the disk full?", locked_.parent_path().string());
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(locked_, ignored);
}

std::filesystem::path ScratchFolder::detach_file() {
  const std::filesystem::directory_iterator entry(path_);
  if (entry == std::filesystem::directory_iterator()) fail("no file was written to '{}'.", path_.string());
  file_ = std::make_shared<Descriptor>(::open(entry->path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!*file_) fail("cannot open '{}': {}.", entry->path().string(), last_system_error());
  std::filesystem::remove_all(locked_);
  signals_.reset();
  return fmt::format("/proc/self/fd/{}", file_->get());
}

}  // namespace onnxquant
