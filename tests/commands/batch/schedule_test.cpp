#include "commands/batch/schedule.h"

#include <latch>
#include <mutex>

#include "base/os/resources.h"
#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

TEST(Schedule, NeverExceedsTheMemoryButRunsEachOnce) {
  const std::vector<std::uint64_t> needs{60, 500, 60, 30, 10, 60};
  std::mutex mutex;
  std::uint64_t used = 0;
  std::vector<int> calls(needs.size());
  // The first and the fourth job wait for each other, so the fourth must overtake the jobs that do not fit.
  std::latch both(2);
  schedule(needs, 4, 100, [&](std::size_t index, bool) {
    std::unique_lock lock(mutex);
    used += needs[index];
    EXPECT_TRUE(used <= 100 || used == needs[index]) << used;
    ++calls[index];
    lock.unlock();
    if (index == 0 || index == 3) both.arrive_and_wait();
    lock.lock();
    used -= needs[index];
    return true;
  });
  EXPECT_THAT(calls, Each(1));
}

TEST(Schedule, WhatRanOutOfMemoryBesideOthersRunsAgainLast) {
  for (const std::size_t jobs : {1, 2}) {
    std::mutex mutex;
    std::vector<std::pair<std::size_t, bool>> calls;
    schedule(std::vector<std::uint64_t>{1, 1, 1}, jobs, 100, [&](std::size_t index, bool is_last_try) {
      const std::scoped_lock lock(mutex);
      calls.emplace_back(index, is_last_try);
      return index != 0;
    });
    EXPECT_THAT(calls, SizeIs(jobs == 1 ? 3 : 4));
    EXPECT_EQ(jobs == 1 ? calls.front() : calls.back(), std::pair(std::size_t{0}, true));
  }
}

TEST(Resources, TheTightestControlGroupCounts) {
  const Folder second;
  second.write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 800 kB\n");
  EXPECT_EQ(usable_memory(second / ""), 800 * 1024);
  second.write("proc/self/cgroup", "0::/job/step\n");
  second.write("sys/fs/cgroup/job/memory.max", "5000\n");
  second.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  second.write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  EXPECT_EQ(usable_memory(second / ""), 5000);
  EXPECT_EQ(usable_cores(second / ""), 1);

  const Folder first;
  first.write("proc/self/cgroup", "5:memory:/docker/x\n4:cpu,cpuacct:/docker/x\n");
  first.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  first.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  first.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(usable_memory(first / ""), 7000);
  EXPECT_EQ(usable_cores(first / ""), 1);
}

}  // namespace

}  // namespace onnxquant
