#include "commands/batch/schedule.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <numeric>
#include <set>
#include <vector>

#include "base/finally.h"
#include "base/parallel.h"

namespace onnxquant {

void schedule(std::span<const std::uint64_t> needs, std::size_t jobs, std::uint64_t memory,
              const std::function<bool(std::size_t, bool)>& work) {
  std::vector<std::size_t> waiting(needs.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  const auto need_of = [&](std::size_t index) {
    return std::clamp<std::uint64_t>(needs[index], 1, std::max<std::uint64_t>(memory, 1));
  };
  std::uint64_t free = std::max<std::uint64_t>(memory, 1);
  std::set<std::size_t> starved;
  std::mutex mutex;
  std::condition_variable changed;

  parallel_for(needs.size(), jobs, [&](std::size_t) {
    std::unique_lock lock(mutex);
    const auto next = [&] {
      return std::ranges::find_if(waiting, [&](std::size_t index) { return need_of(index) <= free; });
    };
    changed.wait(lock, [&] { return next() != waiting.end(); });
    const std::size_t index = *next();
    std::erase(waiting, index);
    free -= need_of(index);
    lock.unlock();

    bool had_enough = true;
    const Finally release([&] {
      const std::scoped_lock again(mutex);
      free += need_of(index);
      if (!had_enough) starved.insert(index);
      changed.notify_all();
    });
    const bool is_alone = jobs == 1 || needs.size() == 1 || needs[index] >= memory;
    had_enough = work(index, is_alone) || is_alone;
  });
  for (const std::size_t index : starved) work(index, true);
}

}  // namespace onnxquant
