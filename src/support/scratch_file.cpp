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

}  // namespace onnxquant
