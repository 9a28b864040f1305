// A library to preload. It kills the program just before the file operation whose number is in $KILL_AT.

#include <dlfcn.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <tuple>

namespace {

std::atomic<long>& operations() {
  static std::atomic<long> count;
  return count;
}

template <typename... Parameters>
int counted_call(const char* name, Parameters... parameters) {
  const char* const fatal = std::getenv("KILL_AT");  // NOLINT(concurrency-mt-unsafe): nothing sets variables by then.
  if (fatal != nullptr && ++operations() == std::strtol(fatal, nullptr, 10)) std::ignore = std::raise(SIGKILL);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): dlsym gives no type.
  return reinterpret_cast<int (*)(Parameters...)>(::dlsym(RTLD_NEXT, name))(parameters...);
}

}  // namespace

// The labels give these functions the C library's names, whatever its headers declare.
extern "C" {

int counted_mkdir(const char* path, unsigned mode) __asm__("mkdir");
int counted_fsync(int descriptor) __asm__("fsync");
int counted_link(const char* from, const char* to) __asm__("link");
int counted_rename(const char* from, const char* to) __asm__("rename");
int counted_remove(const char* path) __asm__("remove");
int counted_unlinkat(int folder, const char* path, int flags) __asm__("unlinkat");

int counted_mkdir(const char* path, unsigned mode) { return counted_call("mkdir", path, mode); }
int counted_fsync(int descriptor) { return counted_call("fsync", descriptor); }
int counted_link(const char* from, const char* to) { return counted_call("link", from, to); }
int counted_rename(const char* from, const char* to) { return counted_call("rename", from, to); }
int counted_remove(const char* path) { return counted_call("remove", path); }
int counted_unlinkat(int folder, const char* path, int flags) { return counted_call("unlinkat", folder, path, flags); }
}
