#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <chrono>
#include <fstream>
#include <thread>

#include "base/error.h"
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

HttpAnswer receive_into(const fs::path& partial, const Download& download, Log& log) {
  std::ofstream file(partial, std::ios::binary | std::ios::trunc);
  const auto require_written = [&] {
    if (!file) fail("cannot write '{}'. Make room there, or set HF_HUB_CACHE.", partial.string());
  };
  require_written();
  const std::string stage = "Downloading " + download.label + ", KiB";
  const std::uint64_t total = download.size.value_or(0) / 1024;
  std::uint64_t received = 0;
  HttpRequest request = download.request;
  request.receive = [&](std::string_view bytes) {
    received += bytes.size();
    if (download.size && received > download.size)
      fail("the server sends more of '{}' than it announced.", download.label);
    file << bytes;
    require_written();
    if (received >= 1024 && total > 0) log.progress(stage, received / 1024, total);
  };
  log.progress(stage, 0, total);
  HttpAnswer answer = send(request);
  file.close();
  require_written();
  if (std::string defect = answer.status == 200 ? defect_of(partial, download) : ""; !defect.empty())
    return {.failure = std::move(defect)};
  return answer;
}

}  // namespace

HttpAnswer with_retries(const std::function<HttpAnswer()>& attempt) {
  HttpAnswer answer = attempt();
  for (const int pause_ms : {300, 1500}) {
    if (!answer.is_transient()) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    answer = attempt();
  }
  return answer;
}

HttpAnswer download_to(const fs::path& path, const Download& download, Log& log) {
  fs::create_directories(path.parent_path());
  const fs::path partial = path.string() + ".incomplete";
  const std::unique_ptr<const fs::path, void (*)(const fs::path*)> remover(&partial, [](const fs::path* left) {
    std::error_code already_renamed;
    fs::remove(*left, already_renamed);
  });
  HttpAnswer answer = with_retries([&] { return receive_into(partial, download, log); });
  if (answer.status == 200) fs::rename(partial, path);
  return answer;
}

}  // namespace onnxquant
