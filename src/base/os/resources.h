#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

namespace onnxquant {

// What this process may use. Containers and schedulers such as Slurm set their limits on a control group, or on one
// above it. Tests give another `root` of the file system.

/// By its affinity mask and its quotas.
std::size_t usable_cores(const std::filesystem::path& root = "/");

/// The calling thread then stays on the core where it runs.
void confine_thread_to_one_core();

/// In bytes: what the machine has available, or the limit where that is less.
std::uint64_t usable_memory(const std::filesystem::path& root = "/");

/// The processor's name, where the system tells it.
std::string cpu_name();

}  // namespace onnxquant
