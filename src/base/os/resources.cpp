#include "base/os/resources.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "base/formatting/text.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// Returns the folders of this process's cgroup and its ancestors. A line of /proc/self/cgroup reads
// `4:cpu,cpuacct:/a/b` in cgroup v1, and `0::/a/b` in cgroup v2.
std::vector<fs::path> group_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> parts = split(line, ':');
    if (parts.size() < 3 || (!parts[1].empty() && std::ranges::count(split(parts[1], ','), controller) == 0)) continue;
    folders.push_back(root / "sys/fs/cgroup" / (parts[1].empty() ? "" : controller));
    for (const fs::path& name : fs::path(parts[2]).relative_path()) folders.push_back(folders.back() / name);
  }
  return folders;
}

// Reads the numbers in a cgroup file. Without a limit, the file starts with `max` or -1, and the result is empty.
std::vector<std::int64_t> limits_in(const fs::path& file) {
  std::vector<std::int64_t> numbers;
  std::ifstream text(file);
  for (std::int64_t number = 0; text >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

}  // namespace

std::size_t usable_cores(const fs::path& root) {
  cpu_set_t mask;
  std::int64_t cores =
      ::sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : ::sysconf(_SC_NPROCESSORS_ONLN);
  for (const fs::path& folder : group_folders(root, "cpu")) {
    std::vector<std::int64_t> quota_and_period;
    for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"})
      std::ranges::copy(limits_in(folder / name), std::back_inserter(quota_and_period));
    if (quota_and_period.size() == 2) cores = std::min(cores, 1 + ((quota_and_period[0] - 1) / quota_and_period[1]));
  }
  return static_cast<std::size_t>(std::max<std::int64_t>(cores, 1));
}

void confine_thread_to_one_core() {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(std::max(::sched_getcpu(), 0), &mask);
  ::sched_setaffinity(0, sizeof mask, &mask);
}

std::uint64_t usable_memory(const fs::path& root) {
  std::uint64_t bytes = std::numeric_limits<std::uint64_t>::max();
  std::ifstream machine(root / "proc/meminfo");
  for (std::string word; machine >> word;) {
    if (std::uint64_t kibibytes = 0; word == "MemAvailable:" && machine >> kibibytes) bytes = kibibytes << 10U;
  }
  for (const fs::path& folder : group_folders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      for (const std::int64_t limit : limits_in(folder / name))
        bytes = std::min(bytes, static_cast<std::uint64_t>(limit));
    }
  }
  return bytes;
}

void release_free_memory() { ::malloc_trim(0); }

std::string cpu_name() {
  std::ifstream description("/proc/cpuinfo");
  std::string name;
  for (std::string line; std::getline(description, line) && !line.empty();) {
    if (!line.starts_with("model") && !line.starts_with("cpu family")) continue;
    const std::string part(trim(std::string_view(line).substr(line.find(':') + 1)));
    name.insert(0, name.empty() ? part : part + ' ');
  }
  return name;
}

}  // namespace onnxquant
