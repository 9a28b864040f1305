#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

namespace onnxquant {

// The CPU cores and memory that this process may use. Containers and schedulers such as Slurm set their limits on its
// cgroup or on an ancestor of it. `root` lets tests substitute another file system root.

/// Returns the number of cores that the affinity mask and the cgroup CPU quotas allow.
std::size_t usable_cores(const std::filesystem::path& root = "/");

/// Pins the calling thread to the core that it is running on.
void confine_thread_to_one_core();

/// Returns the machine's available memory in bytes, or the cgroup limit if that is lower.
std::uint64_t usable_memory(const std::filesystem::path& root = "/");

/// Gives the memory that has been freed back to the system. The allocator would keep it for small requests.
void release_free_memory();

/// Returns the name of the CPU, or an empty string if the system does not report it.
std::string cpu_name();

}  // namespace onnxquant
