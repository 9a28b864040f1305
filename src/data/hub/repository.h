#pragma once

#include "data/hub/http.h"
#include "data/hub/hub_cache.h"

namespace onnxquant {

/// The parts of `OWNER/REPO[@REVISION][/FILE]`.
struct HubName {
  std::string repository;
  std::string revision = "main";
  std::string file;
  bool is_dataset = false;
};

/// Returns nullopt if `text` does not have that form. It may start with `hf:`, `hf://` or `hf://datasets/`.
std::optional<HubName> parse_hub_name(std::string text);

inline bool is_hub_dataset(const std::filesystem::path& path) {
  return path.native().starts_with("hf://datasets/") || path.native().starts_with("hf:datasets/");
}

/// A repository on the Hugging Face Hub. All its files come from one commit. Without a network, or with
/// HF_HUB_OFFLINE, they come from the cache.
class Repository {
 public:
  Repository(const HubName& name, Log& log);

  /// Downloads a file unless it is cached, and returns its path in the cache, or nullopt if there is no such file.
  std::optional<std::filesystem::path> fetch(const std::string& file);

  /// Returns the size of each file, by its path.
  std::map<std::string, std::uint64_t> files();

  // These two folders belong to the commit, which an earlier call of `files` or `fetch` has found.
  [[nodiscard]] std::filesystem::path snapshot() const { return cache_.snapshot(commit()); }
  [[nodiscard]] std::filesystem::path excerpts() const { return cache_.excerpts(commit()); }

  [[nodiscard]] bool is_offline() const { return !offline_cause_.empty(); }
  [[nodiscard]] std::uint64_t size_of(const std::string& file) const;
  /// Downloads a part of a file, and caches nothing.
  void read_part(const std::string& file, std::uint64_t first, std::uint64_t count,
                 const decltype(HttpRequest::receive)& receive) const;

 private:
  [[nodiscard]] const std::string& commit() const;
  [[nodiscard]] HttpRequest request_for(const std::string& path, const char* timeout_variable) const;
  HttpAnswer get(const std::string& url, std::string& body) const;
  [[nodiscard]] std::map<std::string, std::uint64_t> read_tree(std::string url) const;
  [[nodiscard]] HttpAnswer describe(const std::string& file) const;
  [[nodiscard]] std::string resolve_path(const std::string& file) const;
  std::filesystem::path store(const std::string& file, const HttpAnswer& description);
  void pin(const std::string& commit);
  void go_offline(const std::string& cause);
  bool falls_back_to_cache(const HttpAnswer& answer);
  [[noreturn]] void fail_on(const HttpAnswer& answer, const std::string& what) const;

  std::string name_;
  std::string revision_;
  bool is_dataset_;
  std::optional<std::string> commit_;
  std::string endpoint_;
  HubCache cache_;
  Log* log_;
  std::string offline_cause_;
};

}  // namespace onnxquant
