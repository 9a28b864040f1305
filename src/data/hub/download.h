#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/log.h"
#include "data/hub/http.h"

namespace onnxquant {

/// Calls `attempt` up to three times, with pauses, while its failure may pass.
HttpAnswer with_retries(const std::function<HttpAnswer()>& attempt);

struct Download {
  HttpRequest request;
  std::string label;
  std::optional<std::uint64_t> size;
  /// Checked where it has the length of a SHA-256, or of a Git object's name.
  std::string hash;
};

/// The file appears at `path` only when it is whole and right. The caller holds the lock for `path`.
HttpAnswer download_to(const std::filesystem::path& path, const Download& download, Log& log);

}  // namespace onnxquant
