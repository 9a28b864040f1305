#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <chrono>
#include <fstream>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/finally.h"
#include "base/os/system.h"
#include "data/hub/http.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

std::string digest(const EVP_MD* kind, std::string_view prefix, std::span<const std::byte> bytes) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::vector<unsigned char> sum(static_cast<std::size_t>(EVP_MD_get_size(kind)));
  const bool done = EVP_DigestInit(state.get(), kind) == 1 &&
                    EVP_DigestUpdate(state.get(), prefix.data(), prefix.size()) == 1 &&
                    EVP_DigestUpdate(state.get(), bytes.data(), bytes.size()) == 1 &&
                    EVP_DigestFinal(state.get(), sum.data(), nullptr) == 1;
  if (!done) fail("OpenSSL cannot compute a hash.");
  return fmt::format("{:02x}", fmt::join(sum, ""));
}

// Describes how the file differs from the expected size or hash. Returns an empty string if it does not.
std::string defect_of(const fs::path& path, const Download& download) {
  const Buffer bytes = read_file(path);
  if (download.size && bytes.size() != download.size)
    return fmt::format("{} bytes came, and not {}", bytes.size(), *download.size);
  std::string found = download.hash;
  if (download.hash.size() == 64) found = digest(EVP_sha256(), "", bytes.bytes());
  if (download.hash.size() == 40)
    found = digest(EVP_sha1(), fmt::format("blob {}{}", bytes.size(), '\0'), bytes.bytes());
  return found == download.hash ? "" : fmt::format("its hash is {}, and not {}", found, download.hash);
}

std::uint64_t size_on_disk(const fs::path& path) { return fs::exists(path) ? fs::file_size(path) : 0; }

// Adds what is missing to the file. Afterwards, it is either whole and verified, a start of the content, or gone.
HttpAnswer receive_into(const fs::path& partial, const Download& download, Log& log) {
  HttpRequest request = download.request;
  request.first = size_on_disk(partial) < download.size ? size_on_disk(partial) : 0;
  std::ofstream file(partial, std::ios::binary | (request.first > 0 ? std::ios::in : std::ios::trunc));
  const auto require_written = [&] {
    if (!file) fail("cannot write '{}'. Make room there, or set HF_HUB_CACHE.", partial.string());
  };
  require_written();
  const std::string stage = "Downloading " + download.label + ", KiB";
  const std::uint64_t total = download.size.value_or(0) / 1024;
  request.receive = [&](std::uint64_t offset, std::string_view bytes) {
    const std::uint64_t end = offset + bytes.size();
    if (download.size && end > download.size) {
      fs::remove(partial);
      fail("the server sends more of '{}' than it announced.", download.label);
    }
    file.seekp(static_cast<std::streamoff>(offset)) << bytes;
    require_written();
    if (end >= 1024 && total > 0) log.progress(stage, end / 1024, total);
  };
  log.progress(stage, 0, total);
  HttpAnswer answer = send(request);
  file.close();
  require_written();
  if (std::string defect = answer.has_body() ? defect_of(partial, download) : ""; !defect.empty()) {
    fs::remove(partial);
    return {.failure = std::move(defect)};
  }
  return answer;
}

}  // namespace

HttpAnswer with_retries(const std::function<HttpAnswer()>& attempt, Log& log) {
  constexpr std::array pauses_ms{300L, 1500L};
  constexpr std::size_t most_requested_pauses = 5;
  // The Hub counts requests in windows of five minutes.
  constexpr long longest_pause = 310;
  for (std::size_t tries = 0;; ++tries) {
    HttpAnswer answer = attempt();
    const auto seconds = answer.requested_pause();
    if (!answer.is_transient() || seconds > longest_pause ||
        tries >= (seconds ? most_requested_pauses : pauses_ms.size()))
      return answer;
    if (seconds > 1) log.warn("The server asks for a pause ({}). Waiting {} s.", answer.describe(), *seconds);
    std::this_thread::sleep_for(
        std::chrono::milliseconds(seconds ? 1000 * std::max(*seconds, 1L) : pauses_ms.at(tries)));
  }
}

HttpAnswer download_to(const fs::path& path, const Download& download, bool is_locked, Log& log) {
  fs::create_directories(path.parent_path());
  const fs::path partial =
      fmt::format("{}{}.incomplete", path.string(), is_locked ? "" : fmt::format(".{:x}", std::random_device()()));
  const Finally tidy_up([&] {
    std::error_code ignored;
    if (!is_locked || fs::is_empty(partial, ignored)) fs::remove(partial, ignored);
  });
  // An attempt that gets further than all before it does not count as a failure.
  std::uint64_t furthest = size_on_disk(partial);
  const auto attempt = [&] {
    for (;; furthest = size_on_disk(partial)) {
      HttpAnswer answer = receive_into(partial, download, log);
      if (answer.status != 0 || size_on_disk(partial) <= furthest) return answer;
    }
  };
  HttpAnswer answer = with_retries(attempt, log);
  if (answer.has_body()) fs::rename(partial, path);
  return answer;
}

}  // namespace onnxquant
