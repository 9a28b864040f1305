#include "data/hub/repository.h"

#include <cctype>
#include <set>

#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr int most_renames = 5;

// Whether a name is safe to use in a URL and as a file name.
bool is_plain_name(const std::string& name) {
  const auto is_plain = [](char c) { return (c > 0 && std::isalnum(c) != 0) || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && !name.starts_with('.') && std::ranges::all_of(name, is_plain);
}

bool is_switched_on(const char* variable) {
  const std::string value = lower_case(environment_variable(variable));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string text = environment_variable("HF_TOKEN");
  if (text.empty()) text = environment_variable("HUGGING_FACE_HUB_TOKEN");
  const std::string named = environment_variable("HF_TOKEN_PATH");
  const fs::path file = named.empty() ? hub_home() / "token" : fs::path(named);
  if (std::error_code ignored; text.empty() && fs::is_regular_file(file, ignored)) text = read_file(file).text();
  return std::string(trim(text));
}

bool is_redirect(const HttpAnswer& answer) { return answer.status >= 300 && answer.status < 400; }

// For a large file, the response redirects to storage, and has the size and the hash in `x-linked-` headers.
std::string hash_in(const HttpAnswer& answer) {
  std::string tag = answer.header(answer.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return tag;
}

std::optional<std::uint64_t> size_in(const HttpAnswer& answer) {
  if (answer.headers.contains("x-linked-size")) return parse_number<std::uint64_t>(answer.header("x-linked-size"));
  return is_redirect(answer) ? std::nullopt : parse_number<std::uint64_t>(answer.header("content-length"));
}

// The header has the form: <https://...?cursor=x>; rel="next", <...>; rel="prev"
std::string next_page_in(const HttpAnswer& answer) {
  for (const std::string& link : split(answer.header("link"), '<')) {
    const std::size_t end = link.find('>');
    if (end != std::string::npos && link.find("next", end) != std::string::npos) return link.substr(0, end);
  }
  return "";
}

}  // namespace

std::optional<HubName> parse_hub_name(std::string text) {
  const bool is_dataset = is_hub_dataset(text);
  for (const std::string_view start : {"hf://datasets/", "hf:datasets/", "hf://models/", "hf://", "hf:"}) {
    if (!text.starts_with(start)) continue;
    text.erase(0, start.size());
    break;
  }
  if (text.ends_with('/')) text.pop_back();
  // These two kinds of revision may be written with their slashes.
  for (const std::string_view kind : {"pr", "convert"}) {
    const std::string start = fmt::format("@refs/{}/", kind);
    if (const std::size_t at = text.find(start); at != std::string::npos)
      text.replace(at, start.size(), fmt::format("@refs%2F{}%2F", kind));
  }
  const std::size_t owner_end = text.find('/');
  const std::size_t file_start = owner_end == std::string::npos ? owner_end : text.find('/', owner_end + 1);
  const std::vector<std::string> parts = split(text.substr(0, file_start), '@');
  HubName name{.repository = parts.front(),
               .file = file_start == std::string::npos ? "" : text.substr(file_start + 1),
               .is_dataset = is_dataset};
  if (parts.size() > 1) name.revision = parts.back() == "~parquet" ? "refs/convert/parquet" : parts.back();
  // Any other slash in a revision is written %2F.
  for (std::size_t at = 0; (at = lower_case(name.revision).find("%2f")) != std::string::npos;)
    name.revision.replace(at, 3, "/");
  const bool is_valid = parts.size() <= 2 && std::ranges::all_of(split(name.repository, '/'), is_plain_name) &&
                        stays_inside(name.revision) && (file_start == std::string::npos || stays_inside(name.file));
  return is_valid ? std::optional(name) : std::nullopt;
}

Repository::Repository(const HubName& name, Log& log)
    : name_(name.repository),
      revision_(name.revision),
      is_dataset_(name.is_dataset),
      endpoint_(environment_variable("HF_ENDPOINT")),
      cache_(is_dataset_ ? "datasets" : "models", name_),
      log_(&log) {
  if (endpoint_.empty()) endpoint_ = "https://huggingface.co";
  while (endpoint_.ends_with('/')) endpoint_.pop_back();
  for (const char* variable : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    if (is_switched_on(variable)) go_offline(fmt::format("{} is set", variable));
  }
}

std::optional<fs::path> Repository::fetch(const std::string& file) {
  if (!stays_inside(file)) fail("'{}' is not a file inside the repository '{}'.", file, name_);
  if (commit_) {
    auto cached = cache_.find(*commit_, file);
    if (cached || cache_.is_known_absent(*commit_, file)) return cached;
  }
  if (!offline_cause_.empty()) {
    log_->step("'{}' of '{}' is not in the cache", file, name_);
    return std::nullopt;
  }
  const HttpAnswer answer = describe(file);
  if (falls_back_to_cache(answer)) return fetch(file);
  const std::string code = answer.header("x-error-code");
  if (answer.status == 404 && (code.empty() || code == "EntryNotFound")) {
    if (!is_plain_name(answer.header("x-repo-commit"))) return std::nullopt;
    pin(answer.header("x-repo-commit"));
    cache_.note_absent(*commit_, file);
    return std::nullopt;
  }
  if (answer.status != 200 && !is_redirect(answer)) fail_on(answer, file);
  return store(file, answer);
}

HttpAnswer Repository::get(const std::string& url, std::string& body) const {
  HttpRequest request = request_for("", "HF_HUB_ETAG_TIMEOUT");
  request.url = url;
  request.receive = [&](std::uint64_t offset, std::string_view bytes) { body.erase(offset).append(bytes); };
  body.clear();
  return with_retries([&] { return send(request); }, *log_);
}

std::map<std::string, std::uint64_t> Repository::read_tree(std::string url) const {
  std::map<std::string, std::uint64_t> files;
  std::set<std::string> seen;
  for (std::string body; seen.insert(url).second;) {
    const HttpAnswer answer = get(url, body);
    if (answer.status != 200) fail_on(answer, "the list of files");
    for (const Json& entry : with_context(endpoint_, [&] { return parse_json(body); })) {
      const auto path = entry.at("path").get<std::string>();
      if (entry.at("type") == "file" && stays_inside(path)) files[path] = entry.value("size", std::uint64_t{0});
    }
    // A mirror may pass on the Hub's own link. The request, with its token, still goes to the mirror.
    const std::string next = next_page_in(answer);
    if (next.empty()) return files;
    const std::size_t query = std::min(next.find('?'), next.size());
    url = url.substr(0, url.find('?')) + next.substr(query);
  }
  fail("{} gives the same page of the files of '{}' again and again. Check HF_ENDPOINT.", endpoint_, name_);
}

std::map<std::string, std::uint64_t> Repository::files() try {
  const std::string api = fmt::format("{}/api/{}/{}", endpoint_, is_dataset_ ? "datasets" : "models", name_);
  if (!commit_) {
    std::string body;
    const HttpAnswer answer = get(fmt::format("{}/revision/{}", api, url_encoded(revision_, "")), body);
    if (!falls_back_to_cache(answer)) {
      if (answer.status != 200) fail_on(answer, "the list of files");
      const std::string commit = with_context(endpoint_, [&] { return parse_json(body); }).value("sha", "");
      if (is_plain_name(commit)) pin(commit);
    }
  }
  // The description of a revision has a list of files too, but the Hub may cut that one short.
  if (!is_offline())
    return read_tree(fmt::format("{}/tree/{}?recursive=true", api, url_encoded(commit_.value_or(revision_), "")));
  std::map<std::string, std::uint64_t> cached;
  for (const std::string& file : cache_.files(commit())) cached[file] = fs::file_size(snapshot() / file);
  return cached;
} catch (const Json::exception& error) {
  fail("{} gave no list of the files of '{}': {:.200}.", endpoint_, name_, explain(error));
}

std::uint64_t Repository::size_of(const std::string& file) const {
  const HttpAnswer answer = describe(file);
  if (answer.status != 200 && !is_redirect(answer)) fail_on(answer, file);
  const auto size = size_in(answer);
  if (!size) fail("{} does not say how large '{}' is. Check HF_ENDPOINT and any proxy.", endpoint_, file);
  return *size;
}

void Repository::read_part(const std::string& file, std::uint64_t first, std::uint64_t count,
                           const decltype(HttpRequest::receive)& receive) const {
  HttpRequest request = request_for(resolve_path(file), "HF_HUB_DOWNLOAD_TIMEOUT");
  request.first = first;
  request.count = count;
  request.receive = receive;
  const HttpAnswer answer = with_retries([&] { return send(request); }, *log_);
  if (!answer.has_body()) fail_on(answer, file);
}

HttpRequest Repository::request_for(const std::string& path, const char* timeout_variable) const {
  constexpr double default_seconds = 10;
  constexpr double most_seconds = 3600;
  const double seconds = parse_number<double>(environment_variable(timeout_variable)).value_or(default_seconds);
  return {.url = endpoint_ + path,
          .token = token(),
          .timeout = static_cast<long>(seconds >= 1 ? std::min(seconds, most_seconds) : 1)};
}

std::string Repository::resolve_path(const std::string& file) const {
  return fmt::format("{}/{}/resolve/{}/{}", is_dataset_ ? "/datasets" : "", name_,
                     url_encoded(commit_.value_or(revision_), ""), url_encoded(file, "/"));
}

// Sends a HEAD request. Follows redirects within the server, which mean a renamed repository, but not to storage.
HttpAnswer Repository::describe(const std::string& file) const {
  HttpRequest request = request_for(resolve_path(file), "HF_HUB_ETAG_TIMEOUT");
  const std::string origin = endpoint_.substr(0, endpoint_.find('/', endpoint_.find("//") + 2));
  for (int renames = 0;; ++renames) {
    HttpAnswer answer = with_retries([&] { return send(request); }, *log_);
    std::string location = answer.header("location");
    if (location.starts_with(origin + '/')) location.erase(0, origin.size());
    const bool is_local = location.starts_with('/') && !location.starts_with("//");
    if (!is_redirect(answer) || !is_local || answer.headers.contains("x-linked-etag") || renames == most_renames)
      return answer;
    request.url = origin + location;
  }
}

fs::path Repository::store(const std::string& file, const HttpAnswer& description) {
  const std::string hash = hash_in(description);
  const std::string commit = commit_.value_or(description.header("x-repo-commit"));
  if (!is_plain_name(hash) || !is_plain_name(commit)) {
    fail("{} does not answer as the Hub does: it gives no commit or hash for '{}'. Check HF_ENDPOINT and any proxy.",
         endpoint_, file);
  }
  // The download names the same revision as the HEAD request. The hash check notices if that has moved since.
  const Download download{.request = request_for(resolve_path(file), "HF_HUB_DOWNLOAD_TIMEOUT"),
                          .label = file,
                          .size = size_in(description),
                          .hash = hash};
  if (!cache_.find(commit, file) && !fs::exists(cache_.blob(hash))) {
    const FileLock lock(cache_.lock(hash));
    if (!fs::exists(cache_.blob(hash))) {
      const HttpAnswer answer = download_to(cache_.blob(hash), download, lock.is_held(), *log_);
      if (!answer.has_body()) fail_on(answer, file);
      log_->step("Downloaded '{}' of '{}'", file, name_);
    }
  }
  const auto cached = cache_.find(commit, file);
  fs::path path = cached ? *cached : cache_.link(commit, file, hash);
  pin(commit);
  return path;
}

const std::string& Repository::commit() const {
  if (!commit_) fail("{} names no commit for '{}'. Check HF_ENDPOINT and any proxy.", endpoint_, name_);
  return *commit_;
}

void Repository::pin(const std::string& commit) {
  if (commit_) return;
  cache_.set_commit(revision_, commit);
  commit_ = commit;
}

// Files that are cached serve when the Hub cannot be reached, or no longer takes the token.
bool Repository::falls_back_to_cache(const HttpAnswer& answer) {
  const bool is_refused = (answer.status == 401 || answer.status == 403) && cache_.commit_of(revision_);
  if (commit_ || (!is_refused && !answer.is_transient())) return false;
  const std::string cause = is_refused
                                ? fmt::format("{} refuses access ({}); check HF_TOKEN", endpoint_, answer.describe())
                                : fmt::format("there is no connection to {} ({})", endpoint_, answer.describe());
  go_offline(cause);
  log_->warn("Using the cached files of '{}', since {}.", name_, cause);
  return true;
}

void Repository::go_offline(const std::string& cause) {
  commit_ = cache_.commit_of(revision_);
  if (!commit_)
    fail("'{}' is not in the cache, and {}. Download it with a network, or name local files.", name_, cause);
  offline_cause_ = cause;
}

void Repository::fail_on(const HttpAnswer& answer, const std::string& what) const {
  const std::string code = answer.header("x-error-code");
  if (code == "GatedRepo")
    fail("the repository '{0}' is gated. Accept its terms at {1}{2}/{0}, and set HF_TOKEN.", name_, endpoint_,
         is_dataset_ ? "/datasets" : "");
  if (code == "RevisionNotFound") reject("the revision '{}' of '{}' does not exist.", revision_, name_);
  if (answer.header("x-error-message").starts_with("Invalid credentials"))
    fail("{} does not take the token, which may have expired. Set HF_TOKEN to a new one, or log in again.", endpoint_);
  if (code == "RepoNotFound" || answer.status == 401 || answer.status == 404) {
    reject("the repository '{}' does not exist on {}, or is private. Check its name, and HF_TOKEN.", name_, endpoint_);
  }
  if (answer.status == 403)
    fail("{} refuses access to '{}' (HTTP status 403). Check its name, HF_TOKEN and any proxy.", endpoint_, name_);
  fail("cannot download {} of '{}' from {}: {}. Check the network, and try again.", what, name_, endpoint_,
       answer.describe());
}

}  // namespace onnxquant
