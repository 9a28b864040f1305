#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>

#include "base/log.h"

namespace onnxquant {

struct HttpRequest {
  std::string url;
  /// It follows a redirect only to the same scheme, host and port.
  std::string token;
  /// Seconds to connect, and without progress.
  long patience = 10;
  /// Gets the body of a successful answer, after all redirects. Without it, the request is a HEAD, and follows none.
  std::function<void(std::string_view)> receive;
};

struct HttpAnswer {
  long status = 0;                             ///< 0 where no whole answer came.
  std::string failure;                         ///< Why none came.
  std::map<std::string, std::string> headers;  ///< By lower-case name.

  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
  [[nodiscard]] bool may_pass() const { return status == 0 || status == 408 || status == 429 || status >= 500; }
  [[nodiscard]] std::string describe() const { return status == 0 ? failure : "HTTP status " + std::to_string(status); }
};

/// Honours the usual variables for proxies and certificates.
HttpAnswer send(const HttpRequest& request);

/// Percent-encoded, but for the characters of `kept`.
std::string url_encoded(std::string_view text, std::string_view kept);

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
