#include "data/sources/labels.h"

#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

class NamedFiles : public Dataset {
 public:
  explicit NamedFiles(std::vector<std::filesystem::path> paths) : paths_(std::move(paths)) {}
  [[nodiscard]] std::size_t size() const override { return paths_.size(); }
  Feed read(std::size_t /*index*/) override { return {}; }
  [[nodiscard]] std::string describe(std::size_t index) const override { return paths_[index]; }
  [[nodiscard]] std::vector<std::filesystem::path> files(std::size_t index) const override { return {paths_[index]}; }

 private:
  std::vector<std::filesystem::path> paths_;
};

// Returns the label of each file, or a dash.
std::vector<std::string> labels_of(const std::vector<std::string>& files, const std::string& name,
                                   const std::string& content, Labels::Kind kind = Labels::Kind::classes) {
  const Folder folder;
  std::vector<std::filesystem::path> paths;
  paths.reserve(files.size());
  for (const std::string& file : files) paths.push_back(folder.write("data/" + file, ""));
  const NamedFiles dataset(paths);
  const Labels labels(folder.write(name, content), folder / "data", {}, kind);
  std::vector<std::string> found;
  found.reserve(files.size());
  for (std::size_t at = 0; at < files.size(); ++at) found.push_back(labels.texts_of(dataset, at, 1)[0].value_or("-"));
  return found;
}

TEST(Labels, FollowTheFileNamesWhateverTheirColumnIsCalled) {
  for (const auto& [name, content] : std::vector<std::pair<std::string, std::string>>{
           {"a.csv", "split,picture,label\nval,b.jpg,7\nval,a.jpg,3\n"},
           {"a.csv", ",id,Class\r\n0,b,7.0\r\n\r\n1,a,3.0\r\n"},
           {"a.csv", "Our test set;\n\nPath;Label\nC:\\photos\\data\\b.jpg;7\nC:\\photos\\data\\a.jpg;3\n"},
           {"a.csv", "b.jpg,7\na.jpg,3\n"},
           {"val.txt", "b.jpg 7\na.jpg 3\n"},
           {"a.jsonl", "{\"file_name\": \"b.jpg\", \"label\": 7}\n{\"file_name\": \"a.jpg\", \"label\": 3}\n"}})
    EXPECT_THAT(labels_of({"a.jpg", "b.jpg"}, name, content), ElementsAre("3", "7")) << content;
}

TEST(Labels, AreReadAsWindowsSavesThem) {
  for (const auto& [name, text] :
       {std::pair{"a.csv", "file\tlabel\r\nb.jpg\t7\r\na.jpg\t3\r\n"}, {"a.txt", "b.jpg 7\r\na.jpg 3\r\n"}}) {
    for (const std::string& bytes : with_byte_order_marks(text))
      EXPECT_THAT(labels_of({"a.jpg", "b.jpg"}, name, bytes), ElementsAre("3", "7")) << name;
  }
}

TEST(Labels, AnEmptyCellNamesNoFile) {
  const Folder folder;
  for (const char* name : {"data/a.jpg", "data/b.jpg"}) folder.write(name, "");
  folder.write("l.csv", ",file,label,note\n0,b.jpg,7,\n1,a.jpg,3,\n");
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(folder / "");
  EXPECT_EQ(error_of([] { EXPECT_EQ(Labels("l.csv", "data", {}).listing(), "a.jpg 3 b.jpg 7 "); }), "no error");
  std::filesystem::current_path(before);
}

TEST(Labels, MayStandBeforeNumberedFiles) {
  EXPECT_THAT(labels_of({"0.npz", "1.npz"}, "a.tsv", "label\tfile\n0\t1.npz\n5\t0.npz\n"), ElementsAre("5", "0"));
}

TEST(Labels, AreNeverPairedWithFilesByTheOrderOfATable) {
  EXPECT_THAT(error_of([] { labels_of({"a.jpg", "b.jpg"}, "a.csv", "id,label\nx,1\ny,2\n"); }),
              fails_with("has none of the samples' files"));
  EXPECT_THAT(labels_of({"a.jpg", "b.jpg"}, "a.txt", "1\n2\n"), ElementsAre("1", "2"));
}

TEST(Labels, StayInTheirFolder) {
  const std::vector<std::string> files{"cats/0.jpg", "dogs/0.jpg"};
  EXPECT_THAT(labels_of(files, "a.csv", "file,label\ndogs/0.jpg,1\n"), ElementsAre("-", "1"));
  EXPECT_THAT(error_of([&] { labels_of(files, "a.csv", "file,label\n0.jpg,1\n"); }),
              fails_with("Write its folder too"));
  EXPECT_THAT(error_of([&] { labels_of(files, "a.csv", "file,label\ndogs/0.jpg,1\ndogs/0.jpg,2\n"); }),
              fails_with("has two labels"));
}

TEST(Labels, TranscriptsComeFromATableOrFromLibriSpeechsList) {
  for (const auto& [name, content] : std::vector<std::pair<std::string, std::string>>{
           {"a.tsv", "client\tpath\tsentence\nx\t1-2.flac\tNo, sir\nx\t1-1.flac\tOne more\n"},
           {"a.tsv", "file\ttext\tspeaker\n1-2.flac\tNo, sir\tx\n1-1.flac\tOne more\ty\n"},
           {"a.txt", "1-2.flac|No, sir\n1-1.flac|One more\n"},
           {"1.trans.txt", "1-2 No, sir\n1-1 One more\n"}})
    EXPECT_THAT(labels_of({"1-1.flac", "1-2.flac"}, name, content, Labels::Kind::texts),
                ElementsAre("One more", "No, sir"));
}

TEST(Labels, AListMayHaveAnEmptyTranscriptAndATitle) {
  const auto texts = [](const std::string& list) {
    return labels_of({"a.wav", "b.wav", "c.wav"}, "list.txt", list, Labels::Kind::texts);
  };
  for (const std::string& bytes : with_byte_order_marks("Transcripts\r\nc one two\r\nb \r\n\r\na three\r\n"))
    EXPECT_THAT(texts(bytes), ElementsAre("three", "", "one two"));
  EXPECT_THAT(error_of([&] { texts("Test, checked\nc one two\nb four\n"); }), HasSubstr("start with a sample's name"));
}

TEST(Labels, NamesakesAreToldApartByTheirFolders) {
  const std::vector<std::string> files{"x/1/image.png", "x/2/image.png", "11/image.png"};
  EXPECT_THAT(labels_of(files, "a.csv", "file,label\n1/image.png,4\nold/x/2/image.png,5\nold/11/image,6\n"),
              ElementsAre("4", "5", "6"));
  EXPECT_THAT(error_of([&] { labels_of(files, "a.csv", "file,label\nimage.png,4\n"); }), HasSubstr("may be"));
}

}  // namespace
}  // namespace onnxquant
