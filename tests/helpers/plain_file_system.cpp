// A library to preload. With it, a program sees a file system that has neither locks nor links.

#include <cerrno>

extern "C" {

int flock(int /*descriptor*/, int /*operation*/) {
  errno = ENOSYS;
  return -1;
}

int link(const char* /*from*/, const char* /*to*/) noexcept {
  errno = EPERM;
  return -1;
}

int symlink(const char* /*target*/, const char* /*path*/) noexcept {
  errno = EPERM;
  return -1;
}
}
