// What sitecustomize.py calls through ctypes. Python's wheel has its own copy of the runtime, which no library can
// reach.

#include <dlfcn.h>

#include <cstdlib>

#include "tap.h"

using onnxquant::hook::InputView;
using onnxquant::hook::Obstacle;
using onnxquant::hook::Tap;

namespace {

// Python finds sitecustomize.py through PYTHONPATH. Each process adds it anew, since a start script may have set its
// own. NOLINTBEGIN(concurrency-mt-unsafe): a preloaded library starts before any thread.
[[gnu::constructor]] void add_to_python_path() {
  Dl_info own{};
  if (::dladdr(reinterpret_cast<void*>(add_to_python_path), &own) == 0) return;
  const std::string_view library = own.dli_fname;
  const std::string folder(library.substr(0, library.rfind('/')));
  const char* given = std::getenv("PYTHONPATH");
  const std::string path = given ? given : "";
  if (path == folder || path.starts_with(folder + ':')) return;
  ::setenv("PYTHONPATH", (path.empty() ? folder : folder + ':' + path).c_str(), 1);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* onnxquant_open(const char* path, const char* bytes, std::size_t size, bool saves_optimized) {
  return Tap::open(path, {bytes, size}, saves_optimized).release();
}
void onnxquant_close(void* tap) { delete static_cast<Tap*>(tap); }
const char* onnxquant_replacement(void* tap) { return static_cast<Tap*>(tap)->replacement(); }
bool onnxquant_start(void* tap) { return static_cast<Tap*>(tap)->start(); }
bool onnxquant_offer(void* tap, const std::int64_t* sizes, std::size_t count) {
  return static_cast<Tap*>(tap)->offer({sizes, count});
}
void onnxquant_keep(void* tap, const InputView* inputs, std::size_t count) {
  static_cast<Tap*>(tap)->keep({inputs, count});
}
void onnxquant_refuse(void* tap, bool is_on_device) {
  static_cast<Tap*>(tap)->refuse(is_on_device ? Obstacle::device_input : Obstacle::other_input);
}
void onnxquant_take_back(void* tap) { static_cast<Tap*>(tap)->take_back(); }
}
#pragma GCC visibility pop
