#pragma once

#include <dlfcn.h>

#include "base/error.h"

namespace onnxquant {

/// Loads on demand a library that is too large to load at every start. It is found like a linked one, and stays loaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name) : handle_(::dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
    if (!handle_) fail("cannot load a library: {}.", ::dlerror());  // NOLINT(concurrency-mt-unsafe): it is in glibc.
  }

  template <typename Function>
  [[nodiscard]] Function* function(const char* name) const {
    void* const address = ::dlsym(handle_, name);
    if (!address) fail("cannot use a library: {}.", ::dlerror());  // NOLINT(concurrency-mt-unsafe)
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
};

}  // namespace onnxquant
