// An output folder is old or new, and never a mix of both.

#include <sys/stat.h>

#include <thread>

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

class FolderUpdates : public testing::Test {
 protected:
  using Contents = std::map<std::string, std::string>;

  FolderUpdates() {
    folder.save("in/onnx/model.onnx", perceptron());
    folder.save("in/onnx/second.onnx", perceptron());
    folder.write("in/config.json", "{}");
  }

  [[nodiscard]] Contents contents_of(const std::string& name) const {
    Contents contents;
    for (const std::string& file : folder.files()) {
      if (file.starts_with(name + '/') && fs::is_regular_file(folder / file))
        contents[file.substr(name.size())] = folder.read(file);
    }
    return contents;
  }

  // Leaves a folder `old`, which the call `update` changes in every way: it replaces, adds, removes and keeps files.
  void make_old_folder() const {
    ASSERT_EQ(folder.quantize("-m in -o old --no-verify --external-data").status, 0);
    folder.write("old/notes/mine.txt", "mine");
    folder.write("in/config.json", "[]");
    folder.write("in/voices/new.bin", "new");
  }

  // Kills `update` at each of its file operations in turn. Then it calls `check`, and runs `update` to its end.
  void kill_at_each_step(const std::string& libraries, const std::function<void(const Contents& wanted)>& check) const {
    const auto start_over = [&] {
      fs::remove_all(folder / "out");
      if (fs::exists(folder / "old")) fs::copy(folder / "old", folder / "out", fs::copy_options::recursive);
    };
    start_over();
    ASSERT_EQ(folder.quantize(update).status, 0);
    const Contents wanted = contents_of("out");
    int step = 1;
    for (;; ++step) {
      SCOPED_TRACE(fmt::format("killed at step {}", step));
      start_over();
      if (folder.quantize(update, "true", fmt::format("env LD_PRELOAD='{}' KILL_AT={}", libraries, step)).status == 0)
        break;
      check(wanted);
      const auto again = folder.quantize(update);
      ASSERT_EQ(again.status, 0) << again.err;
      ASSERT_EQ(contents_of("out"), wanted);
      ASSERT_THAT(folder.files(), Each(Not(HasSubstr(".quantize-"))));
    }
    EXPECT_GT(step, 10);
  }

  Folder folder;
  std::string update = "-m in -o out -p fp16 --no-verify --threads 1";
};

TEST_F(FolderUpdates, AKillAtAnyStepLeavesTheOldFolderOrTheNewOne) {
  if (is_sanitized) GTEST_SKIP() << "A preloaded library would come before the sanitizers' own.";
  for (const bool exists : {false, true}) {
    if (exists) make_old_folder();
    std::set<bool> was_new;
    kill_at_each_step(KILLING_FILE_SYSTEM, [&](const Contents& wanted) {
      const Contents found = contents_of("out");
      EXPECT_TRUE(found == wanted || found == contents_of("old"));
      was_new.insert(found == wanted);
    });
    EXPECT_THAT(was_new, SizeIs(2));
  }
}

TEST_F(FolderUpdates, WhereFoldersCannotBeSwappedTheNextRunFinishesAKilledOne) {
  if (is_sanitized) GTEST_SKIP() << "A preloaded library would come before the sanitizers' own.";
  make_old_folder();
  bool was_mixed = false;
  kill_at_each_step(KILLING_FILE_SYSTEM ":" PLAIN_FILE_SYSTEM, [&](const Contents& wanted) {
    was_mixed |= contents_of("out") != wanted && contents_of("out") != contents_of("old");
    EXPECT_EQ(folder.read("out/notes/mine.txt"), "mine");
    // Other flags must not find a file that they take for somebody else's.
    EXPECT_EQ(folder.quantize("-m in -o out --no-verify").status, 0);
  });
  EXPECT_TRUE(was_mixed);
}

TEST_F(FolderUpdates, TheFolderStaysTheSameDirectory) {
  make_old_folder();
  const auto inode = [&] {
    struct stat status{};
    return ::stat((folder / "old").c_str(), &status) == 0 ? status.st_ino : 0;
  };
  const auto before = inode();
  ASSERT_EQ(folder.quantize("-m ../in -o . --report r.json", "cd old").status, 0);
  EXPECT_EQ(inode(), before);
  EXPECT_THAT(folder.files(), AllOf(Contains("old/r.json"), Contains("old/voices/new.bin")));
}

TEST_F(FolderUpdates, RunsAtTheSameTimeKeepEachOthersFiles) {
  std::vector<std::jthread> runs;
  for (const std::string variant : {"q8", "uint8", "fp16", "q4"})
    runs.emplace_back(
        [&, variant] { std::ignore = folder.quantize("-m in -o out --no-verify --variants " + variant); });
  runs.clear();
  EXPECT_THAT(read_json(folder / "out/.onnxquant.json")["files"], SizeIs(9));
  EXPECT_THAT(contents_of("out"), SizeIs(10));
}

TEST_F(FolderUpdates, TheNumberOfFilesIsNotBoundByThatOfDescriptors) {
  for (int at = 0; at < 100; ++at) folder.write(fmt::format("in/docs/{}.txt", at), "a note");
  EXPECT_EQ(folder.quantize(update, "ulimit -n 48").status, 0);
  EXPECT_THAT(contents_of("out"), SizeIs(104));
}

}  // namespace
}  // namespace onnxquant
