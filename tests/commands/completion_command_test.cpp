#include <fmt/format.h>

#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

// Returns the completions that bash offers for the last of the words.
std::string offers(const std::string& words) {
  const Folder folder;
  folder.write(
      "ask.sh",
      fmt::format("source own.sh; COMP_WORDS=(quantize {}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _quantize; "
                  "echo -n ${{COMPREPLY[@]}}",
                  words));
  const auto finished = folder.quantize("completion bash > own.sh && bash ask.sh");
  return finished.out + finished.err;
}

TEST(Completion, OffersEachCommandsOwnFlagsAndValues) {
  EXPECT_EQ(offers("ba"), "batch");
  EXPECT_EQ(offers("--no-per"), "--no-per-channel");
  EXPECT_EQ(offers("-m a.onnx -p w8"), "w8a8 w8a16 w8a32");
  EXPECT_EQ(offers("batch zoo --j"), "--jobs --junit");
  EXPECT_EQ(offers("--j"), "");
  EXPECT_EQ(offers("--method = en"), "entropy");
  EXPECT_EQ(offers("print --format j"), "json");
  EXPECT_EQ(offers("completion z"), "zsh");
  EXPECT_EQ(offers("-m ba"), "");
}

TEST(Version, NamesTheLibrariesToo) {
  EXPECT_THAT(Folder().quantize("--version").out,
              testing::MatchesRegex("quantize [0-9.]+ .ONNX 1[0-9.]+, ONNX Runtime 1[0-9.]+.\n"));
}

}  // namespace

}  // namespace onnxquant
