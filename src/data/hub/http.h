#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>

#include "base/log.h"

namespace onnxquant {

struct HttpRequest {
  std::string url;
  /// The bearer token. After a redirect, it is only sent to the same scheme, host and port.
  std::string token;
  /// The timeout in seconds, both for connecting and for a transfer that makes no progress.
  long timeout = 10;
  /// The part of the body that is wanted: `count` bytes from `first` on, or all from there if `count` is 0.
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  /// Receives a successful response's body, after all redirects, with the offset of each piece. A server may send all
  /// of the body in place of a part. If this is empty, a HEAD is sent, and follows no redirect.
  std::function<void(std::uint64_t offset, std::string_view bytes)> receive;
};

struct HttpAnswer {
  long status = 0;                             ///< The HTTP status, or 0 if no complete response came.
  std::string failure;                         ///< The reason why no complete response came.
  std::map<std::string, std::string> headers;  ///< The names are in lower case.

  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
  [[nodiscard]] bool has_body() const { return status == 200 || status == 206; }
  /// Returns how many seconds the server has asked us to wait, if it has.
  [[nodiscard]] std::optional<long> requested_pause() const;
  [[nodiscard]] bool is_transient() const { return status == 0 || status == 408 || status == 429 || status >= 500; }
  [[nodiscard]] std::string describe() const { return status == 0 ? failure : "HTTP status " + std::to_string(status); }
};

/// Sends the request. The usual environment variables for proxies and certificates apply.
HttpAnswer send(const HttpRequest& request);

/// Percent-encodes `text`, except for the characters in `kept`.
std::string url_encoded(std::string_view text, std::string_view kept);

/// Calls `attempt` a few times, with pauses, for as long as its failure is transient. A rate limit is waited out.
HttpAnswer with_retries(const std::function<HttpAnswer()>& attempt, Log& log);

struct Download {
  HttpRequest request;
  std::string label;
  std::optional<std::uint64_t> size;
  /// The expected hash. It is only checked if it has the length of a SHA-256 or of a Git object id.
  std::string hash;
};

/// Downloads a file, which appears at `path` only once it is complete and verified. A transfer that breaks off is
/// resumed, also by a later run if the caller holds the file's lock.
HttpAnswer download_to(const std::filesystem::path& path, const Download& download, bool is_locked, Log& log);

}  // namespace onnxquant
