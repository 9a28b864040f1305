#pragma once

#include "data/hub/http.h"
#include "data/hub/hub_cache.h"

namespace onnxquant {

/// The parts of `OWNER/REPO[@REVISION][/FILE]`.
struct HubName {
  std::string repository;
  std::string revision = "main";
  std::string file;
};

/// Returns nullopt if `text` does not have that form.
std::optional<HubName> parse_hub_name(const std::string& text);

/// A model repository on the Hugging Face Hub. All its files come from one commit. Without a network, or with
/// HF_HUB_OFFLINE, they come from the cache.
class Repository {
 public:
  Repository(const HubName& name, Log& log);

  /// Downloads a file unless it is cached, and returns its path in the cache, or nullopt if there is no such file.
  std::optional<std::filesystem::path> fetch(const std::string& file);

  std::vector<std::string> files();

 private:
  [[nodiscard]] HttpRequest request_for(const std::string& path, const char* timeout_variable) const;
  [[nodiscard]] HttpAnswer describe(const std::string& file) const;
  [[nodiscard]] std::string resolve_path(const std::string& file) const;
  std::filesystem::path store(const std::string& file, const HttpAnswer& description);
  void pin(const std::string& commit);
  void go_offline(const std::string& cause);
  [[noreturn]] void fail_on(const HttpAnswer& answer, const std::string& what) const;

  std::string name_;
  std::string revision_;
  std::optional<std::string> commit_;
  std::string endpoint_;
  HubCache cache_;
  Log* log_;
  std::string offline_cause_;
};

}  // namespace onnxquant
