#pragma once

#include <algorithm>

// Marks a function whose loops the compiler vectorizes. It is also compiled for AVX2, with all that it calls, and a CPU
// that has that takes this version. Both versions compute the same bits.
#if defined(__x86_64__) && !defined(__clang__)
#define ONNXQUANT_WIDE_LOOPS [[gnu::target_clones("avx2", "default"), gnu::flatten]]
#else
#define ONNXQUANT_WIDE_LOOPS
#endif

namespace onnxquant {

/// Writes `combine` of each element of `first` and its partner from `second` on. GCC does not vectorize the form of
/// `std::ranges::transform` that takes two ranges, since either of them may end the loop.
template <typename Range, typename Input, typename Output, typename Combine>
void transform_pairs(const Range& first, Input second, Output result, Combine combine) {
  std::transform(first.begin(), first.end(), second, result, combine);  // NOLINT(modernize-use-ranges)
}

}  // namespace onnxquant
