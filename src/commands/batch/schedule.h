#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace onnxquant {

/// Calls `work(i)` for each need of memory, on up to `jobs` threads. Of those that fit into `memory` beside what runs,
/// the first goes next; one that exceeds it runs alone. `work` returns false where it ran out of memory. If others ran
/// beside it, it then gets a second call, alone and with `is_last_try`.
void schedule(std::span<const std::uint64_t> needs, std::size_t jobs, std::uint64_t memory,
              const std::function<bool(std::size_t index, bool is_last_try)>& work);

}  // namespace onnxquant
