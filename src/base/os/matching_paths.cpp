#include "base/os/matching_paths.h"

#include <fmt/format.h>
#include <glob.h>

#include "base/finally.h"

namespace onnxquant {

std::vector<std::filesystem::path> matching_paths(const std::filesystem::path& folder, std::string_view pattern) {
  std::string text;
  for (const char letter : folder.string()) text += {'\\', letter};  // The folder's name is no pattern.
  glob_t matches{};
  const Finally release([&] { ::globfree(&matches); });
  // NOLINTNEXTLINE(concurrency-mt-unsafe): without GLOB_TILDE it is safe.
  if (::glob(fmt::format("{}/{}", text, pattern).c_str(), 0, nullptr, &matches) != 0) return {};
  return {matches.gl_pathv, matches.gl_pathv + matches.gl_pathc};
}

}  // namespace onnxquant
