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
    std::string body;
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

 private:
  void serve(int connection);

  std::function<Reply(const std::string&, const std::string&)> reply_;
  int listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace onnxquant
