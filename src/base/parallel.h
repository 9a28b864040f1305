#pragma once

#include <cstddef>
#include <functional>

namespace onnxquant {

/// Calls `work(0)` to `work(count - 1)` on up to `threads` threads. After a failure no new call starts, and the
/// exception of the lowest index is thrown, so that the error does not depend on timing.
void parallel_for(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& work);

/// Like `parallel_for`, for work that is read from a stream. `fetch` is called with increasing indices, by one thread
/// at a time, and the tasks that it returns run in parallel. At most `threads` tasks exist at once.
void parallel_stream(std::size_t count, std::size_t threads,
                     const std::function<std::function<void()>(std::size_t)>& fetch);

}  // namespace onnxquant
