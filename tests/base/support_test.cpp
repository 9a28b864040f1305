#include <array>
#include <atomic>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "base/error.h"
#include "base/formatting/encoding.h"
#include "base/formatting/text.h"
#include "base/os/atomic_write.h"
#include "base/os/interrupts.h"
#include "base/parallel.h"
#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

FileContent content(std::filesystem::path path, std::string text) {
  return {.path = std::move(path), .parts = {Buffer::own(std::move(text))}};
}

TEST(AtomicWrite, CreatesFoldersAndLeavesNoTemporaryFile) {
  const Folder folder;
  write_atomically(std::array{content(folder / "a/b/c", "new")});
  EXPECT_THAT(folder.files(), ElementsAre("a/b/c"));
  EXPECT_EQ(folder.read("a/b/c"), "new");
}

TEST(AtomicWrite, ChangesNoFileWhenOneCannotBeWritten) {
  const Folder folder;
  folder.write("first", "old");
  folder.write("file", "");
  const std::array files{content(folder / "first", "new"), content(folder / "file/second", "new")};
  EXPECT_THAT(error_of([&] { write_atomically(files); }), fails_with("cannot write"));
  EXPECT_EQ(folder.read("first"), "old");
  EXPECT_THAT(folder.files(), ElementsAre("file", "first"));
}

TEST(AtomicWrite, TakesBackTheFirstFilesWhenTheLastCannotBeRenamed) {
  const Folder folder;
  folder.write("first", "old");
  folder.write("last/is a folder", "");
  const std::array files{content(folder / "first", "new"), content(folder / "fresh", "new"),
                         content(folder / "last", "new")};
  EXPECT_THAT(error_of([&] { write_atomically(files); }), fails_with("cannot write"));
  EXPECT_EQ(folder.read("first"), "old");
  EXPECT_THAT(folder.files(), ElementsAre("first", "last/is a folder"));
}

TEST(DeferredInterrupts, WaitOnAllThreadsUntilTheLastGoes) {
  const Folder folder;
  const auto interrupted = [&] {
    std::ignore = std::signal(SIGTERM, [](int signal) {
      if (defer_interrupt(signal)) return;
      std::ignore = std::signal(signal, SIG_DFL);
      std::ignore = std::raise(signal);
    });
    const DeferredInterrupts outer;
    {
      const DeferredInterrupts inner;
      std::jthread([] { std::ignore = std::raise(SIGTERM); }).join();
    }
    folder.write("seen", error_of(stop_if_interrupted));
  };
  EXPECT_EXIT(interrupted(), testing::KilledBySignal(SIGTERM), "");
  EXPECT_THAT(folder.read("seen"), fails_with("interrupted"));
}

TEST(Parallel, VisitsEachIndexOnce) {
  std::vector<std::atomic<int>> visits(1000);
  parallel_for(visits.size(), 4, [&](std::size_t at) { ++visits[at]; });
  for (const auto& count : visits) ASSERT_EQ(count, 1);
}

TEST(Parallel, ThrowsTheErrorOfTheLowestIndex) {
  const auto work = [](std::size_t at) {
    if (at >= 7) fail("index {}.", at);
  };
  for (int round = 0; round < 50; ++round)
    ASSERT_THAT(error_of([&] { parallel_for(100, 4, work); }), fails_with("index 7."));
}

TEST(Text, WildcardsStandForAnyRun) {
  EXPECT_TRUE(matches_wildcard("/layer*/Conv", "/layer1/block/Conv"));
  EXPECT_TRUE(matches_wildcard("a*b*", "ab"));
  EXPECT_FALSE(matches_wildcard("Conv", "Conv_1"));
  EXPECT_FALSE(matches_wildcard("a*c", "abcd"));
}

TEST(Text, NumbersInNamesSortByValue) {
  EXPECT_TRUE(natural_less("set_2", "set_10"));
  EXPECT_FALSE(natural_less("set_10", "set_2"));
}

TEST(Text, ControlCodesDoNotReachTheTerminal) {
  EXPECT_THAT(printable("a\x1b[2Jb\r"), AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("\r")), HasSubstr("[2Jb")));
  EXPECT_EQ(printable("größe\n"), "größe\n");
}

TEST(Text, EveryEncodingGivesTheSameText) {
  using namespace std::string_literals;
  for (const std::string& bytes : {"{é}"s, "\xEF\xBB\xBF{é}"s, "\xFF\xFE{\0\xE9\0}\0"s, "\xFE\xFF\0{\0\xE9\0}"s}) {
    EXPECT_EQ(decode_text(bytes), "{é}");
  }
}

}  // namespace
}  // namespace onnxquant
