#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/formatting/text.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/mock_server.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

// A mock Hub with the repository team/net. Its files are on a second server, as the real Hub's large files are.
class Hub : public testing::Test {
 protected:
  Hub() {
    const Folder source;
    source.save("model.onnx", perceptron(), /*with_sidecar=*/true);
    files = {{"onnx/model.onnx", source.read("model.onnx")}, {"onnx/model.onnx.data", source.read("model.onnx.data")}};
  }

  // Each page has one file. The link to the next names another host, as it may behind a mirror.
  [[nodiscard]] MockServer::Reply page_of_listing(const std::string& path) const {
    const std::size_t page = parse_number<std::size_t>(split(path, '=').back()).value_or(0);
    const std::string link = fmt::format("Link: <https://hub.invalid/tree?cursor={}>; rel=\"next\"\r\n", page + 1);
    return {.headers = page + 1 < listing.size() ? link : "",
            .body = fmt::format(R"([{{"type": "directory", "path": "d"}}, {{"type": "file", "path": "{}"}}])",
                                listing.at(page))};
  }

  MockServer::Reply answer(const std::string& path) {
    if (std::exchange(outages, std::max(outages - 1, 0)) > 0) return {.status = 503};
    if (!refusals.empty()) return {.status = 401, .headers = refusals};
    if (std::exchange(is_busy, false)) return {.status = 429, .headers = "Retry-After: 2\r\n"};
    if (path.starts_with("/team/old/"))
      return {.status = 307, .headers = fmt::format("Location: /team/net/{}\r\n", path.substr(10))};
    if (path.starts_with("/team/gated/")) return {.status = 403, .headers = "X-Error-Code: GatedRepo\r\n"};
    if (path.starts_with("/api/models/team/net/revision/")) return {.body = R"({"sha": "c0ffee"})"};
    if (path.starts_with("/api/models/team/net/tree/")) return page_of_listing(path);
    if (!path.starts_with("/team/net/resolve/")) return {.status = 401, .headers = "X-Error-Code: RepoNotFound\r\n"};
    const std::string revision = split(path, '/').at(4);
    if (revision != "main" && revision != "c0ffee" && revision != "refs%2Fpr%2F7")
      return {.status = 404, .headers = "X-Error-Code: RevisionNotFound\r\n"};
    const std::string file = path.substr(path.find(revision) + revision.size() + 1);
    if (!files.contains(file))
      return {.status = 404, .headers = "X-Error-Code: EntryNotFound\r\nX-Repo-Commit: c0ffee\r\n"};
    return {.status = 302,
            .headers = fmt::format(
                "Location: {}/{}\r\nX-Repo-Commit: c0ffee\r\nX-Linked-Size: {}\r\nX-Linked-Etag: \"{}\"\r\n",
                storage.url(), file, files.at(file).size() + claimed_extra,
                claimed_hash.empty() ? fmt::format("h{}", files.at(file).size()) : claimed_hash)};
  }

  Folder::Finished quantize(const std::string& flags, const std::string& variables = "") {
    return folder.quantize(
        flags + " --no-verify",
        fmt::format(
            "export HF_ENDPOINT={} HF_HOME=home HF_HUB_CACHE= HF_TOKEN=secret HF_HUB_OFFLINE= no_proxy=127.0.0.1 {}",
            hub.url(), variables));
  }

  Folder folder;
  std::map<std::string, std::string> files;
  std::vector<std::string> listing;
  std::string claimed_hash;
  std::size_t claimed_extra = 0;
  int outages = 0;
  bool is_busy = false;
  std::string refusals;
  std::size_t breaks_after = std::string::npos;
  MockServer storage{[this](const std::string&, const std::string& path) {
    return MockServer::Reply{.body = files.at(path.substr(1)), .breaks_after = breaks_after};
  }};
  MockServer hub{[this](const std::string&, const std::string& path) { return answer(path); }};
};

TEST_F(Hub, FetchesAModelAndItsSidecarIntoTheHubsLayout) {
  const auto finished = quantize("-m hf:team/net");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(folder.files(), AllOf(Contains("model_qdq.onnx"), Contains("model_qdq.onnx.data"),
                                    Not(Contains(HasSubstr("incomplete")))));
  EXPECT_EQ(folder.read("home/hub/models--team--net/refs/main"), "c0ffee");
  EXPECT_THAT(
      std::filesystem::read_symlink(folder / "home/hub/models--team--net/snapshots/c0ffee/onnx/model.onnx").string(),
      StartsWith("../../../blobs/h"));
}

TEST_F(Hub, TheCacheNeedsNeitherLocksNorLinks) {
  if (is_sanitized) GTEST_SKIP() << "A preloaded library would come before the sanitizers' own.";
  const auto finished = quantize("-m hf:team/net", "LD_PRELOAD='" PLAIN_FILE_SYSTEM "'");
  ASSERT_EQ(finished.status, 0) << finished.err;
  const std::string cached = "home/hub/models--team--net/snapshots/c0ffee/onnx/model.onnx";
  EXPECT_FALSE(std::filesystem::is_symlink(folder / cached));
  EXPECT_EQ(folder.read(cached), files.at("onnx/model.onnx"));
  EXPECT_EQ(quantize("-m hf:team/net", "HF_HUB_OFFLINE=1").status, 0);
}

TEST_F(Hub, TheTokenGoesToTheHubAlone) {
  quantize("-m hf:team/old");
  EXPECT_THAT(hub.take_requests(), Each(HasSubstr("Authorization: Bearer secret")));
  EXPECT_THAT(storage.take_requests(), AllOf(SizeIs(2), Each(Not(HasSubstr("secret")))));
}

TEST_F(Hub, TheCacheServesLaterOfflineAndUnreachableRuns) {
  EXPECT_THAT(quantize("-m hf:team/net", "HF_HUB_OFFLINE=1").err, HasSubstr("HF_HUB_OFFLINE is set"));
  quantize("-m hf:team/net");
  storage.take_requests();
  EXPECT_EQ(quantize("-m hf:team/net@main/onnx/model.onnx").status, 0);
  hub.take_requests();
  EXPECT_EQ(quantize("-m hf:team/net@c0ffee", "HF_HUB_OFFLINE=1").status, 0);
  EXPECT_THAT(hub.take_requests(), IsEmpty());
  outages = 100;
  const auto finished = quantize("-m hf:team/net");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("Using the cached files"));
  EXPECT_THAT(storage.take_requests(), IsEmpty());
}

TEST_F(Hub, ATransientFailureIsTriedAgain) {
  outages = 1;
  EXPECT_EQ(quantize("-m hf:team/net").status, 0);
}

TEST_F(Hub, APauseThatTheServerAsksForIsKept) {
  is_busy = true;
  const auto finished = quantize("-m hf://team/net@refs/pr/7/onnx/model.onnx");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("Waiting 2 s"));
}

TEST_F(Hub, ABrokenDownloadGoesOnWhereItStopped) {
  breaks_after = 200;
  const auto finished = quantize("-m hf:team/net");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(storage.take_bytes_sent(), files["onnx/model.onnx"].size() + files["onnx/model.onnx.data"].size());
  EXPECT_EQ(folder.read("home/hub/models--team--net/snapshots/c0ffee/onnx/model.onnx.data"),
            files["onnx/model.onnx.data"]);
}

TEST_F(Hub, TheCacheServesWhenTheTokenHasExpired) {
  const std::string expired = "X-Error-Message: Invalid credentials in Authorization header\r\n";
  refusals = expired;
  EXPECT_THAT(quantize("-m hf:team/net").err, HasSubstr("may have expired"));
  refusals.clear();
  quantize("-m hf:team/net");
  refusals = expired;
  const auto finished = quantize("-m hf:team/net");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("check HF_TOKEN"));
}

TEST_F(Hub, TheOlderNamesOfVariablesWork) {
  EXPECT_THAT(quantize("-m hf:team/net", "TRANSFORMERS_OFFLINE=1").err, HasSubstr("TRANSFORMERS_OFFLINE is set"));
  quantize("-m hf:team/net", "HF_TOKEN= HUGGING_FACE_HUB_TOKEN=older");
  EXPECT_THAT(hub.take_requests(), AllOf(Not(IsEmpty()), Each(HasSubstr("Bearer older"))));
}

TEST_F(Hub, AFolderComesWithItsConfigsAndWithoutOtherWeights) {
  files["config.json"] = "{}";
  listing = {"onnx/model.onnx", "onnx/model.onnx.data", "onnx/model_q4.onnx", "model.safetensors", "config.json"};
  const auto finished = quantize("-m hf:team/net -o small/");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(folder.files(), AllOf(Contains("small/onnx/model.onnx"), Contains("small/config.json")));
  EXPECT_THAT(storage.take_requests(), SizeIs(3));
}

TEST_F(Hub, AWrongSizeOrHashIsNeverCached) {
  claimed_extra = 1;
  EXPECT_THAT(quantize("-m hf:team/net").err, HasSubstr("bytes came"));
  claimed_extra = 0;
  files["onnx/model.onnx"] = "abc";
  claimed_hash = std::string(64, '0');
  EXPECT_THAT(quantize("-m hf:team/net").err,
              HasSubstr("its hash is ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"));
  claimed_hash = "../../escape";
  EXPECT_THAT(quantize("-m hf:team/net").err, HasSubstr("does not answer as the Hub does"));
  EXPECT_THAT(folder.files(), Each(HasSubstr(".locks/")));
}

TEST_F(Hub, TellsFailuresApart) {
  EXPECT_THAT(quantize("-m hf:team/absent").err, HasSubstr("'team/absent' does not exist"));
  EXPECT_THAT(quantize("-m hf:team/gated").err, HasSubstr("is gated"));
  EXPECT_THAT(quantize("-m hf:team/net@v9").err, HasSubstr("revision 'v9'"));
  EXPECT_THAT(quantize("-m hf:team/net/other.onnx").err, HasSubstr("'other.onnx' does not exist"));
  EXPECT_THAT(quantize("-m hf:team/net/../x").err, HasSubstr("Invalid value for '--model'"));
  outages = 100;
  EXPECT_THAT(quantize("-m hf:team/new").err, HasSubstr("there is no connection"));
}

TEST_F(Hub, TakesTheOnlyModelOrAllAsAFolder) {
  files = {{"a.onnx", folder.read(folder.save("source/a.onnx", perceptron()).string())}};
  listing = {"a.onnx", "README.md"};
  EXPECT_EQ(quantize("-m hf:team/net").status, 0);
  EXPECT_THAT(folder.files(), Contains("a_qdq.onnx"));
  listing = {"a.onnx", "b.onnx"};
  EXPECT_THAT(quantize("-m hf:team/net -o one.onnx").err, HasSubstr("'a.onnx', 'b.onnx'"));
  EXPECT_THAT(quantize("-m hf:team/net", "HF_HOME=other").err, HasSubstr("lists 'b.onnx', but does not have it"));
  EXPECT_THAT(quantize("-m hf:team/net -o part/", "HF_HUB_OFFLINE=1").err, HasSubstr("Its only graphs are 'a.onnx'"));
  files["b.onnx"] = files["a.onnx"];
  EXPECT_EQ(quantize("-m hf:team/net").status, 0);
  EXPECT_THAT(folder.files(), AllOf(Contains("net_qdq/a.onnx"), Contains("net_qdq/b.onnx")));
  EXPECT_THAT(quantize("-m hf:team/net", "HF_HUB_OFFLINE=1").err, Not(HasSubstr("may lack")));
}

TEST_F(Hub, AModelsOwnRepositoryBringsItsPreprocessor) {
  files = {{"model.onnx", folder.read(folder.save("source/a.onnx", residual_net()).string())},
           {"preprocessor_config.json", R"({"image_processor_type": "OddImageProcessor"})"}};
  EXPECT_THAT(quantize("-m hf:team/net --task image-classification").err, HasSubstr("OddImageProcessor"));
}

TEST_F(Hub, AZooStubLiesBelowItsFolder) {
  folder.save("zoo/cv/net/model.onnx", perceptron());
  EXPECT_THAT(quantize("-m zoo:cv/net", "QUANTIZE_ZOO=").err, HasSubstr("SparseZoo closed in 2025"));
  EXPECT_EQ(quantize("-m zoo:../zoo/cv/net", "QUANTIZE_ZOO=zoo").status, 2);
  EXPECT_EQ(quantize("-m zoo:cv/net", "QUANTIZE_ZOO=zoo").status, 0);
  EXPECT_THAT(folder.files(), Contains("model_qdq.onnx"));
}

}  // namespace
}  // namespace onnxquant
