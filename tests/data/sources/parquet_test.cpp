// Parquet on disk, and data sets on the Hub.

#include <fmt/format.h>

#include "base/json/json_file.h"
#include "data/tensors/npy.h"
#include "data/text/database.h"
#include "helpers/decoders.h"
#include "helpers/matchers.h"
#include "helpers/mock_server.h"
#include "helpers/models.h"
#include "helpers/sounds.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

class Parquet : public testing::Test {
 protected:
  Parquet() {
    save_input("text", "int64[1, n] input_ids");
    write_word_tokenizer(folder, "text");
  }

  void save_input(const std::string& name, const std::string& input) const {
    folder.save(name + "/model.onnx", parse_model(fmt::format("g ({}) => (int64[?] y) {{ y = Shape({}) }}", input,
                                                              input.substr(input.rfind(' ') + 1))));
  }

  void write_table(const std::string& name, const std::string& select) const {
    Database().execute(fmt::format("COPY ({}) TO '{}' (FORMAT parquet, ROW_GROUP_SIZE 2048)", select,
                                   folder.write(name, "").string()));
  }

  [[nodiscard]] std::string variables(const std::string& more) const {
    return fmt::format("export HF_ENDPOINT={} HF_HOME=home HF_HUB_CACHE= HF_HUB_OFFLINE= no_proxy=127.0.0.1 {}",
                       hub.url(), more);
  }

  std::vector<std::vector<double>> samples_of(const std::string& model, const std::string& flags,
                                              const std::string& more = "") {
    std::filesystem::remove_all(folder / "out");
    finished = folder.quantize(fmt::format("sample -m {}/model.onnx -o out {}", model, flags), variables(more));
    std::vector<std::vector<double>> samples;
    for (const std::string& file : folder.files()) {
      if (file.starts_with("out/")) samples.push_back(to_doubles(open_npz(folder / file).begin()->second.read_all()));
    }
    return samples;
  }

  // The data set team/set holds the files of the folder `set`.
  [[nodiscard]] MockServer::Reply answer(const std::string& path) const {
    if (path.starts_with("/api/datasets/team/gated/")) return {.status = 403, .headers = "X-Error-Code: GatedRepo\r\n"};
    if (path == "/api/datasets/team/set/revision/main") return {.body = R"({"sha": "c0ffee"})"};
    if (path == "/api/datasets/team/set/tree/c0ffee?recursive=true") {
      Json listing = Json::array();
      for (const std::string& file : folder.files()) {
        if (file.starts_with("set/") && file.find('.') != std::string::npos)
          listing.push_back({{"type", "file"}, {"path", file.substr(4)}, {"size", folder.read(file).size()}});
      }
      return {.body = listing.dump()};
    }
    constexpr std::string_view files = "/datasets/team/set/resolve/";
    if (!path.starts_with(files)) return {.status = 401, .headers = "X-Error-Code: RepoNotFound\r\n"};
    const std::string file = "set" + path.substr(path.find('/', files.size()));
    if (!std::filesystem::exists(folder / file)) return {.status = 404, .headers = "X-Error-Code: EntryNotFound\r\n"};
    return {.status = 302,
            .headers = fmt::format("Location: {0}/{1}\r\nX-Repo-Commit: c0ffee\r\nX-Linked-Size: {2}\r\n"
                                   "X-Linked-Etag: \"h{2}\"\r\n",
                                   storage.url(), file, folder.read(file).size())};
  }

  Folder folder;
  Folder::Finished finished;
  MockServer storage{[this](const std::string&, const std::string& path) {
    return MockServer::Reply{.body = folder.read(path.substr(1))};
  }};
  MockServer hub{[this](const std::string&, const std::string& path) { return answer(path); }};
};

TEST_F(Parquet, TextIsReadAsFromJsonLines) {
  write_table("a.parquet", "SELECT i AS id, 'w' || i || ' w9' AS sentence, 'w1 w1' AS note FROM range(2) t(i)");
  folder.write("it's.parquet", folder.read("a.parquet"));
  EXPECT_THAT(samples_of("text", "--data it*"), ElementsAre(ElementsAre(181, 0, 9), ElementsAre(181, 1, 9)));
  EXPECT_THAT(samples_of("text", "--data it* --text-column note"), AllOf(SizeIs(2), Each(ElementsAre(181, 1, 1))));
  folder.write("broken.parquet", folder.read("it's.parquet").substr(0, 90));
  EXPECT_THAT(samples_of("text", "--data broken.parquet"), IsEmpty());
  EXPECT_THAT(finished.err, HasSubstr("broken.parquet"));
}

TEST_F(Parquet, ImagesAndRecordingsEqualTheirFiles) {
  save_input("vision", "float[1, 3, 8, 8] x");
  save_input("speech", "float[1, n] input_values");
  folder.write("speech/preprocessor_config.json", R"({"feature_extractor_type": "Wav2Vec2FeatureExtractor"})");
  folder.write("a.jpg", folder.read(project_file("tests/fixtures/images/plain.jpg")));
  write_sound(folder, "a.flac", tone(300, 0.2));
  for (const auto& [model, file] : std::map<std::string, std::string>{{"vision", "a.jpg"}, {"speech", "a.flac"}}) {
    write_table("t.parquet", fmt::format("SELECT 'a caption' AS text, {{'bytes': content, 'path': 'x'}} AS media "
                                         "FROM read_blob('{}')",
                                         (folder / file).string()));
    const auto expected = samples_of(model, "--data " + file);
    ASSERT_THAT(expected, SizeIs(1)) << finished.err;
    EXPECT_EQ(samples_of(model, "--data t.parquet"), expected) << finished.err;
  }
}

TEST_F(Parquet, OnlyWhatTheSamplesNeedIsDownloadedAndOnlyOnce) {
  write_table("set/data/train-00000.parquet",
              "SELECT 'w3 w' || (i % 100) AS text, md5(i::TEXT) AS id FROM range(500000) t(i)");
  write_table("set/data/test-00000.parquet", "SELECT 'w4' AS text");
  const std::string flags = "--data hf://datasets/team/set --samples 16";
  const auto samples = samples_of("text", flags);
  EXPECT_THAT(samples, AllOf(SizeIs(16), Each(ElementsAre(181, 3, Lt(100))))) << finished.err;
  EXPECT_LT(storage.take_bytes_sent(), folder.read("set/data/train-00000.parquet").size() / 5);
  EXPECT_EQ(samples_of("text", flags), samples);
  EXPECT_EQ(samples_of("text", flags, "HF_HUB_OFFLINE=1"), samples) << finished.err;
  EXPECT_EQ(storage.take_bytes_sent(), 0);
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/set/data/test-00000.parquet"),
              ElementsAre(ElementsAre(181, 4)));
}

TEST_F(Parquet, ACheckOnTheSplitThatCalibratedGetsAWarning) {
  const auto warnings = [&] {
    return folder
        .quantize("-m text/model.onnx --data hf://datasets/team/set --eval-data hf://datasets/team/set", variables(""))
        .err;
  };
  write_table("set/train.parquet", "SELECT 'w1' AS text");
  EXPECT_THAT(warnings(), HasSubstr("the same split as --data"));
  write_table("set/validation.parquet", "SELECT 'w2' AS text");
  EXPECT_THAT(warnings(), Not(HasSubstr("the same split")));
}

TEST_F(Parquet, ADataSetWithSubsetsAsksForOne) {
  write_table("set/en/train.parquet", "SELECT 'w1' AS text");
  write_table("set/de/train.parquet", "SELECT 'w2' AS text");
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/set"), IsEmpty());
  EXPECT_THAT(finished.err, HasSubstr("several subsets: 'de', 'en'"));
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/set/de"), ElementsAre(ElementsAre(181, 2)));
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/other"), IsEmpty());
  EXPECT_THAT(finished.err, HasSubstr("does not exist"));
}

TEST_F(Parquet, OfAFolderOfImagesOnlySomeAreDownloaded) {
  save_input("vision", "float[1, 3, 8, 8] x");
  const std::string image = folder.read(project_file("tests/fixtures/images/plain.jpg"));
  for (std::size_t at = 0; at < 200; ++at)
    folder.write(fmt::format("set/train/{}.jpg", at), image + std::string(at, 0));
  EXPECT_THAT(samples_of("vision", "--data hf://datasets/team/set --samples 4"), SizeIs(4)) << finished.err;
  EXPECT_THAT(storage.take_requests(), SizeIs(Lt(100)));
}

TEST_F(Parquet, SortedShardsAndPartitionsAreDrawnFromAllOver) {
  for (int shard = 0; shard < 5; ++shard) {
    write_table(
        fmt::format("set/train/202{}/0.parquet", shard),
        fmt::format("SELECT 'w' || ({} + i // 2500) || ' w' || (i % 10) AS text FROM range(5000) t(i)", 2 * shard));
  }
  for (const std::string data : {"hf://datasets/team/set", "set"}) {
    std::set<double> labels;
    std::set<double> phases;
    for (const std::vector<double>& ids : samples_of("text", "--samples 100 --data " + data)) {
      labels.insert(ids.at(1));
      phases.insert(ids.at(2));
    }
    EXPECT_THAT(labels, SizeIs(10)) << data << finished.err;
    EXPECT_THAT(phases, SizeIs(10)) << data;
  }
  EXPECT_THAT(finished.out, HasSubstr("Found in --data: 25000 rows in 5 files; 0 passed over, 100 samples used"));
}

TEST_F(Parquet, EveryShardOfTextIsRead) {
  folder.write("set/train-0.csv", "id,text\n1,w1\n");
  folder.write("set/train-1.csv", "id,text\r\n2,w2\r\n3,");
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/set"),
              ElementsAre(ElementsAre(181, 1), ElementsAre(181, 2)));
  EXPECT_THAT(finished.out, HasSubstr("3 rows; 1 passed over, 2 samples used"));
}

TEST_F(Parquet, TheCardNamesTheSubsets) {
  write_table("set/a.parquet", "SELECT 'w1' AS text");
  write_table("set/b.parquet", "SELECT 'w2' AS text");
  const std::string card =
      "---\nconfigs:\n- config_name: first\n  data_files: a.*\n- config_name: second\n  data_files: b.*\n";
  folder.write("set/README.md", card + "---\n");
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/set"), IsEmpty());
  EXPECT_THAT(finished.err, HasSubstr("no default: 'first', 'second'"));
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/set/first"), ElementsAre(ElementsAre(181, 1)));
  folder.write("set/README.md", card + "  default: true\n---\n");
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/set", "HF_HOME=new"), ElementsAre(ElementsAre(181, 2)));
}

TEST_F(Parquet, AGatedDataSetNamesItsPage) {
  EXPECT_THAT(samples_of("text", "--data hf://datasets/team/gated"), IsEmpty());
  EXPECT_THAT(finished.err, HasSubstr(hub.url() + "/datasets/team/gated,"));
}

}  // namespace
}  // namespace onnxquant
