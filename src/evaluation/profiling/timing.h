#pragma once

#include <chrono>

#include "runtime/ort/session.h"

namespace onnxquant {

/// Runs the session once, and returns the time that it took.
inline double milliseconds(const Session& session, const Feed& feed) {
  const auto start = std::chrono::steady_clock::now();
  std::ignore = session.run(feed);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace onnxquant
