// Small objects go to mimalloc: a large graph has millions, here and in ONNX Runtime, and glibc scatters them over its
// heap, which makes access slow. Large buffers stay with glibc, which can give their pages back.

#include <malloc.h>
#include <mimalloc.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

constexpr std::size_t largest_small_object = 1024;

bool configure() {
  // By default it reserves 1 GiB of addresses, which count under `ulimit -v`.
  mi_option_set_default(mi_option_arena_reserve, 64L * 1024);
  // A block that one of glibc's heaps has freed serves no other. By default there are up to eight for each core.
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
  mallopt(M_ARENA_MAX, std::max(get_nprocs() / 2, 1));
  // Each trial frees its weights just before the next one needs as much, and new pages are slow to get.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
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
