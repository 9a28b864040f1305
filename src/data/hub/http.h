#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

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

}  // namespace onnxquant
