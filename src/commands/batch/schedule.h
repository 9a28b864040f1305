#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace onnxquant {

/// Calls `work(i)` for each job i, which needs `needs[i]` bytes, on up to `jobs` threads. The first job that fits into
/// `memory` beside the running ones goes next, and one that exceeds `memory` runs alone. `work` returns false if it ran
/// out of memory. If others ran beside it, it then gets a second call, alone and with `is_last_try` set.
void schedule(std::span<const std::uint64_t> needs, std::size_t jobs, std::uint64_t memory,
              const std::function<bool(std::size_t index, bool is_last_try)>& work);

}  // namespace onnxquant
