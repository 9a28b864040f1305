#include "base/parallel.h"

#include <algorithm>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace onnxquant {

void parallel_for(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& work) {
  parallel_stream(count, threads, [&](std::size_t index) { return [&work, index] { work(index); }; });
}

void parallel_stream(std::size_t count, std::size_t threads,
                     const std::function<std::function<void()>(std::size_t)>& fetch) {
  std::mutex mutex;
  std::size_t next = 0;
  std::size_t failed_index = count;
  std::exception_ptr failure;

  const auto drain = [&] {
    std::unique_lock lock(mutex);
    while (next < count && !failure) {
      const std::size_t index = next++;
      try {
        const std::function<void()> task = fetch(index);
        lock.unlock();
        task();
      } catch (...) {
        if (!lock) lock.lock();
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
      if (!lock) lock.lock();
    }
  };

  {
    std::vector<std::jthread> helpers;
    for (std::size_t started = 1; started < std::min(threads, count); ++started) helpers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace onnxquant
