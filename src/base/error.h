#pragma once

#include <fmt/format.h>

#include <utility>

#include "onnxquant/error.h"  // IWYU pragma: export

namespace onnxquant {

/// Throws an Error that says that the work cannot be done (exit status 1).
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Kind::failed, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws a usage error, such as for a wrong option (exit status 2).
template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Error::Kind::wrong_call, fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `work`, and puts `where` before the message of any Error that it throws.
template <typename Work>
decltype(auto) with_context(std::string_view where, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}: {}", where, error.what()));
  }
}

/// Like `with_context`, but turns any Error into a usage error. Use it for work on a file that the user wrote.
template <typename Work>
decltype(auto) as_wrong_call(std::string_view where, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    reject("{}: {}", where, error.what());
  }
}

}  // namespace onnxquant
