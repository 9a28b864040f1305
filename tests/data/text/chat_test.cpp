#include "data/text/chat.h"

#include "data/text/text_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

constexpr const char* chat_line = R"({"messages": [{"role": "user", "content": "Hi"}]})";
constexpr const char* text_line = R"({"text": "Hello"})";

TEST(Chats, AreReadAsWindowsSavesThem) {
  const Folder folder;
  for (const std::string& bytes : with_byte_order_marks(fmt::format("{0}\r\n\r\n{0}\r\n", chat_line))) {
    EXPECT_THAT(parse_conversations(read_text(folder.write("a.jsonl", bytes))),
                AllOf(SizeIs(2), Each(ElementsAre(Message{"user", "Hi"}))));
  }
}

TEST(Chats, MixedWithTextAreRefusedInEitherOrder) {
  const std::string text_first = fmt::format("{}\n{}\n", text_line, chat_line);
  EXPECT_THAT(error_of([&] { parse_conversations(text_first); }), HasSubstr("line 1 has no list"));
  EXPECT_THAT(error_of([&] { parse_conversations(fmt::format("{}\n{}\n", chat_line, text_line)); }),
              HasSubstr("line 2 has no list"));
  const Folder folder;
  Log log;
  EXPECT_THAT(error_of([&] { read_text_samples(folder.write("a.jsonl", text_first), {}, log); }),
              HasSubstr("record 2 has 'messages'"));
}

TEST(Chats, APromptComesWithItsAnswer) {
  const Folder folder;
  Log log;
  const auto read = [&](const std::string& line) { return read_text_samples(folder.write("a.jsonl", line), {}, log); };
  EXPECT_THAT(read(R"({"prompt": "Why?", "completion": "Just so."})"), ElementsAre(ElementsAre("Why?", "Just so.")));
  EXPECT_THAT(read(R"({"prompt": "A red fox", "image": "a.png"})"), ElementsAre(ElementsAre("A red fox")));
  EXPECT_THAT(error_of([&] { read(R"({"prompt": "Why?", "reply": "Just so."})"); }), HasSubstr("--text-column"));
}

}  // namespace
}  // namespace onnxquant
