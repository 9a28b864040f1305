#include <fcntl.h>
#include <sys/file.h>

#include "base/error.h"
#include "base/os/descriptor.h"
#include "base/os/system.h"

namespace onnxquant {

FileLock::FileLock(const std::filesystem::path& path) {
  std::error_code shows_when_opening;
  std::filesystem::create_directories(path.parent_path(), shows_when_opening);
  descriptor_ = std::make_shared<Descriptor>(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (*descriptor_ && ::flock(descriptor_->get(), LOCK_EX) == 0) return;
  if (errno != ENOSYS && errno != ENOLCK && errno != EOPNOTSUPP)
    fail("cannot lock '{}': {}.", path.string(), last_system_error());
  descriptor_.reset();
}

}  // namespace onnxquant
