// An application reaches ONNX Runtime through one function, OrtGetApiBase. It either links that, and then gets the one
// here, or asks dlsym for it.

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <string>
#include <tuple>
#include <vector>

#include "c_api.h"

// Clang refuses to promise the jump in a noexcept function, and makes it all the same at -O2.
#if __has_cpp_attribute(gnu::musttail) && !defined(__clang__)
#define TAIL_CALL [[gnu::musttail]]
#else
#define TAIL_CALL
#endif

namespace {

using Entry = const OrtApiBase* (*)();
using Lookup = void* (*)(void*, const char*) noexcept;

constexpr const char* entry_name = "OrtGetApiBase";

// An allocator or a sanitizer calls dlsym before anything else works, so these two take no lock and call no string
// function.
Lookup real_dlsym() {
  static constinit std::atomic<void*> known = nullptr;
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (!known) known = ::dlvsym(RTLD_NEXT, "dlsym", version);
  }
  return reinterpret_cast<Lookup>(known.load());
}

bool is_entry_name(const char* name) {
  const char* wanted = entry_name;
  for (; *wanted != 0 && *name == *wanted; ++wanted) ++name;
  return *name == *wanted;
}

bool is_ours(void* function) {
  Dl_info found{};
  Dl_info own{};
  return ::dladdr(function, &found) != 0 && ::dladdr(reinterpret_cast<void*>(is_ours), &own) != 0 &&
         found.dli_fbase == own.dli_fbase;
}

// Looks in a library that is loaded, and in those that it links.
void* entry_in(const char* library) {
  void* handle = library && library[0] != 0 ? ::dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  void* entry = handle ? real_dlsym()(handle, entry_name) : nullptr;
  if (handle) ::dlclose(handle);
  return entry && !is_ours(entry) ? entry : nullptr;
}

// Returns what the code at `caller` would have got without us. A plug-in's runtime is not among the global symbols.
void* entry_for(void* caller) {
  if (void* global = real_dlsym()(RTLD_NEXT, entry_name)) return global;
  Dl_info found{};
  return ::dladdr(caller, &found) != 0 ? entry_in(found.dli_fname) : nullptr;
}

// A function that ends by calling OrtGetApiBase leaves no trace of where it lies.
void* any_entry() {
  std::vector<std::string> libraries;
  const auto list = [](dl_phdr_info* info, std::size_t /*size*/, void* names) {
    static_cast<std::vector<std::string>*>(names)->emplace_back(info->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(list, &libraries);
  for (const std::string& library : libraries) {
    if (void* entry = entry_in(library.c_str())) return entry;
  }
  return nullptr;
}

const OrtApiBase* wrapped(void* entry) {
  const OrtApiBase* base = entry ? reinterpret_cast<Entry>(entry)() : nullptr;
  if (base) onnxquant::hook::wrap_runtime(*base);
  return base;
}

// It is a function of its own, so that dlsym needs no frame.
[[gnu::noinline]] void* look_up_entry(void* handle, void* caller) {
  void* entry = real_dlsym()(handle, entry_name);
  if (entry && is_ours(entry)) entry = entry_for(caller);
  if (!entry) return nullptr;
  wrapped(entry);
  std::ignore = ::dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps the error for each thread.
  return entry;
}

}  // namespace

#pragma GCC visibility push(default)

// NOLINTNEXTLINE(readability-identifier-naming): the runtime has named it.
extern "C" const OrtApiBase* OrtGetApiBase() noexcept {
  void* entry = entry_for(__builtin_return_address(0));
  const OrtApiBase* base = wrapped(entry ? entry : any_entry());
  std::ignore = ::dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps the error for each thread.
  return base;
}

// RTLD_NEXT and RTLD_DEFAULT depend on the caller's address, which only a jump leaves as it is.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" void* dlsym(void* handle, const char* name) noexcept {
  if (handle != RTLD_NEXT && is_entry_name(name)) return look_up_entry(handle, __builtin_return_address(0));
  TAIL_CALL return real_dlsym()(handle, name);
}

#pragma GCC visibility pop
