// Small objects go to mimalloc: a large graph has millions, here and in ONNX Runtime, and glibc scatters them over its
// heap, which makes access slow. Large buffers stay with glibc, which gives their pages back at once.

#include <mimalloc.h>

#include <cstdlib>
#include <new>

namespace {

constexpr std::size_t largest_small_object = 1024;

bool configure() {
  // By default it reserves 1 GiB of addresses, which count under `ulimit -v`.
  mi_option_set_default(mi_option_arena_reserve, 64L * 1024);
  return true;
}

}  // namespace

// The other forms of new and delete call these, except for the aligned ones, which are a pair of their own.

void* operator new(std::size_t size) {
  // This is done on first use, because libraries allocate before this file's globals are initialized.
  [[maybe_unused]] static const bool configured = configure();
  void* memory = size <= largest_small_object ? mi_malloc(size) : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept {
  if (mi_is_in_heap_region(memory)) {
    mi_free(memory);
  } else {
    std::free(memory);
  }
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }
