#include "helpers/mock_server.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <regex>
#include <stdexcept>
#include <utility>

#include "base/formatting/text.h"
#include "data/hub/http.h"

namespace onnxquant {

MockServer::MockServer(std::function<Reply(const std::string&, const std::string&)> reply)
    : reply_(std::move(reply)), listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(listener_, generic, size) != 0 || ::listen(listener_, 8) != 0 ||
      ::getsockname(listener_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen on the loopback interface");
  }
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = ::accept(listener_, nullptr, nullptr)) >= 0; ::close(connection))
      serve(connection);
  });
}

MockServer::~MockServer() {
  ::shutdown(listener_, SHUT_RDWR);
  thread_.join();
  ::close(listener_);
}

std::vector<std::string> MockServer::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

std::size_t MockServer::take_bytes_sent() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(bytes_sent_, 0);
}

void MockServer::serve(int connection) {
  std::string request;
  for (char byte = 0; !request.ends_with("\r\n\r\n"); request += byte) {
    if (::read(connection, &byte, 1) != 1) return;
  }
  const std::scoped_lock lock(mutex_);
  requests_.push_back(request);
  const std::vector<std::string> words = split(request, ' ');
  auto [status, headers, body, breaks_after] = reply_(words.at(0), words.at(1));
  if (std::smatch range; status == 200 && std::regex_search(request, range, std::regex("Range: bytes=(\\d+)-(\\d*)"))) {
    const std::size_t first = std::stoul(range[1]);
    const std::size_t last = range.length(2) > 0 ? std::stoul(range[2]) : body.size() - 1;
    status = 206;
    headers += fmt::format("Content-Range: bytes {}-{}/{}\r\n", first, last, body.size());
    body = body.substr(first, last + 1 - first);
  }
  const std::string sent = words[0] == "HEAD" ? "" : body.substr(0, breaks_after);
  bytes_sent_ += sent.size();
  const std::string answer = fmt::format("HTTP/1.1 {} Answer\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}",
                                         status, body.size(), headers, sent);
  ::send(connection, answer.data(), answer.size(), MSG_NOSIGNAL);
}

}  // namespace onnxquant
