#include "data/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <cctype>
#include <exception>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

constexpr long most_redirects = 10;

struct Transfer {
  CURL* handle;
  const HttpRequest* request;
  HttpAnswer answer;
  std::exception_ptr error;
  std::uint64_t received = 0;
};

long status_of(CURL* handle) {
  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

// An exception must not pass through libcurl, so this stores it for `send` to rethrow, and aborts the transfer.
template <void (*Take)(Transfer&, std::string_view)>
std::size_t callback(char* bytes, std::size_t /*one*/, std::size_t count, void* state) noexcept {
  auto& transfer = *static_cast<Transfer*>(state);
  try {
    Take(transfer, {bytes, count});
    return count;
  } catch (...) {
    transfer.error = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
}

void take_header(Transfer& transfer, std::string_view line) {
  if (line.starts_with("HTTP/")) transfer.answer.headers.clear();
  const std::size_t colon = line.find(':');
  if (colon != std::string_view::npos)
    transfer.answer.headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
}

void take_body(Transfer& transfer, std::string_view bytes) {
  const long status = status_of(transfer.handle);
  if (status != 200 && status != 206) return;
  transfer.request->receive((status == 206 ? transfer.request->first : 0) + transfer.received, bytes);
  transfer.received += bytes.size();
}

template <typename Value>
void set(CURL* handle, CURLoption option, Value value) {
  if (const CURLcode code = curl_easy_setopt(handle, option, value); code != CURLE_OK)
    fail("libcurl refuses an option: {}.", curl_easy_strerror(code));
}

void trust_certificates(CURL* handle) {
  // A libcurl that was copied from another machine has the path of that machine's certificate file built in.
  const char* built_in = nullptr;
  curl_easy_getinfo(handle, CURLINFO_CAINFO, &built_in);
  std::error_code ignored;
  if (built_in && !std::filesystem::exists(built_in, ignored)) {
    for (const char* file : {"/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/ssl/certs/ca-certificates.crt"}) {
      if (std::filesystem::exists(file, ignored)) set(handle, CURLOPT_CAINFO, file);
    }
  }
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (const std::string file = environment_variable(name); !file.empty()) set(handle, CURLOPT_CAINFO, file.c_str());
  }
  if (const std::string folder = environment_variable("SSL_CERT_DIR"); !folder.empty())
    set(handle, CURLOPT_CAPATH, folder.c_str());
}

}  // namespace

std::optional<long> HttpAnswer::requested_pause() const {
  const std::string after = header("retry-after");
  if (const auto seconds = parse_number<long>(after)) return seconds;
  if (const std::time_t date = curl_getdate(after.c_str(), nullptr); date > 0) return date - std::time(nullptr);
  // The Hub's own header has the form: "api";r=0;t=55
  for (const std::string& part : split(status == 429 ? header("ratelimit") : "", ';')) {
    if (part.starts_with("t=")) return parse_number<long>(part.substr(2));
  }
  return std::nullopt;
}

HttpAnswer send(const HttpRequest& request) {
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* const handle = owner.get();
  if (handle == nullptr) fail("libcurl cannot start.");
  Transfer transfer{.handle = handle, .request = &request};
  std::array<char, CURL_ERROR_SIZE> failure{};
  set(handle, CURLOPT_URL, request.url.c_str());
  set(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  set(handle, CURLOPT_USERAGENT, "onnxquant");
  set(handle, CURLOPT_NOSIGNAL, 1L);
  set(handle, CURLOPT_ERRORBUFFER, failure.data());
  set(handle, CURLOPT_CONNECTTIMEOUT, request.timeout);
  set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(handle, CURLOPT_LOW_SPEED_TIME, request.timeout);
  set(handle, CURLOPT_HEADERFUNCTION, &callback<take_header>);
  set(handle, CURLOPT_HEADERDATA, &transfer);
  set(handle, CURLOPT_WRITEFUNCTION, &callback<take_body>);
  set(handle, CURLOPT_WRITEDATA, &transfer);
  set(handle, request.receive ? CURLOPT_FOLLOWLOCATION : CURLOPT_NOBODY, 1L);
  set(handle, CURLOPT_MAXREDIRS, most_redirects);
  const std::string range =
      fmt::format("{}-{}", request.first, request.count > 0 ? std::to_string(request.first + request.count - 1) : "");
  if (request.first > 0 || request.count > 0) set(handle, CURLOPT_RANGE, range.c_str());
  trust_certificates(handle);
  if (!request.token.empty()) {
    set(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(handle, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }

  const CURLcode code = curl_easy_perform(handle);
  if (transfer.error) std::rethrow_exception(transfer.error);
  transfer.answer.status = code == CURLE_OK ? status_of(handle) : 0;
  transfer.answer.failure = failure[0] != 0 ? failure.data() : curl_easy_strerror(code);
  return std::move(transfer.answer);
}

std::string url_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const bool is_plain = (c > 0 && std::isalnum(c) != 0) ||
                          std::string_view("-._~").find(c) != std::string_view::npos ||
                          kept.find(c) != std::string_view::npos;
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<std::uint8_t>(c));
  }
  return encoded;
}

}  // namespace onnxquant
