#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace onnxquant {

/// An HTTP server on a free port of the loopback interface.
class MockServer {
 public:
  struct Reply {
    int status = 200;
    std::string headers;  ///< Each line ends in CRLF.
    std::string body;     ///< Of a whole file, only the range that the request asks for is sent.
    std::size_t breaks_after = std::string::npos;  ///< The connection is closed after so many bytes of the body.
  };

  explicit MockServer(std::function<Reply(const std::string& method, const std::string& path)> reply);
  MockServer(const MockServer&) = delete;
  MockServer(MockServer&&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  MockServer& operator=(MockServer&&) = delete;
  ~MockServer();

  [[nodiscard]] const std::string& url() const { return url_; }
  /// Returns the requests so far, each with its headers, and clears the list.
  std::vector<std::string> take_requests();
  /// Returns the bytes of all bodies so far, and starts to count again.
  std::size_t take_bytes_sent();

 private:
  void serve(int connection);

  std::function<Reply(const std::string&, const std::string&)> reply_;
  int listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  std::size_t bytes_sent_ = 0;
  std::thread thread_;
};

}  // namespace onnxquant
