#pragma once

#include <chrono>

#include "runtime/ort/session.h"

namespace onnxquant {

/// The time of one run.
inline double milliseconds(const Session& session, const Feed& feed) {
  const auto start = std::chrono::steady_clock::now();
  std::ignore = session.run(feed);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace onnxquant
