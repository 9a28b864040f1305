#include "data/text/windows.h"

#include <set>

#include "data/sources/model_source.h"
#include "data/text/chat.h"
#include "helpers/decoders.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

class Windows : public testing::Test {
 protected:
  Windows() { write_word_tokenizer(folder, "lm"); }

  FileFinder files() { return files_of(folder / "lm", log); }
  std::vector<std::string> rendered(const std::string& lines) {
    return render_conversations(parse_conversations(lines), files(), log);
  }

  Folder folder;
  Log log;
};

TEST_F(Windows, AreFullAndShareNoToken) {
  std::vector<std::string> texts(180);
  for (std::size_t word = 0; word < texts.size(); ++word) texts[word] = fmt::format("w{}", word);
  const Tokenizer tokenizer = load_text_encoder(files())->tokenizer;
  EXPECT_THAT(pack_windows(texts, tokenizer, {4, 2}),
              ElementsAre(ElementsAre(181, 0, 1, 2), ElementsAre(181, 3, 4, 5)));

  std::set<std::int64_t> seen;
  const auto drawn = pack_windows(texts, tokenizer, {5, 20, 1});
  for (const auto& window : drawn) seen.insert(window.begin(), window.end());
  EXPECT_THAT(drawn, AllOf(SizeIs(20), Each(SizeIs(5))));
  EXPECT_THAT(seen, AllOf(SizeIs(81), Contains(AllOf(Gt(140), Lt(180)))));
  EXPECT_THAT(pack_windows(texts, tokenizer, {256, 100, 1, 4}), AllOf(SizeIs(4), Each(SizeIs(46))));
}

TEST_F(Windows, ConversationsGetTheModelsTurnMarkers) {
  const std::string lines =
      R"({"Messages": [{"role": "User", "content": [{"type": "text", "text": "a {0}"}]}, {"role": "assistant", "content": "b"}]}

      {"conversations": [{"from": "human", "value": "a {0}"}, {"from": "gpt", "value": "b"}]})";
  EXPECT_THAT(rendered(lines), AllOf(SizeIs(2), Each("user: a {0}\nassistant: b\n")));
  EXPECT_THAT(log.warnings(), ElementsAre(HasSubstr("no chat template")));
  folder.write("lm/tokenizer_config.json", R"({"chat_template": "{{ '<start_of_turn>' + role + '<end_of_turn>' }}"})");
  EXPECT_THAT(rendered(lines), Each("<start_of_turn>user\na {0}<end_of_turn>\n<start_of_turn>model\nb<end_of_turn>\n"));
  folder.write("lm/chat_template.jinja", "{{ '<|im_start|>' + message['role'] + '<|im_end|>' }}");
  EXPECT_THAT(rendered(lines), Each("<|im_start|>user\na {0}<|im_end|>\n<|im_start|>assistant\nb<|im_end|>\n"));
  // Zephyr's closing marker is a variable. Another family with the same two role markers has none.
  folder.write("lm/tokenizer_config.json", R"({"eos_token": {"content": "</s>"}})");
  folder.write("lm/chat_template.jinja", "<|user|> <|assistant|> {{ eos_token }}");
  EXPECT_THAT(rendered(lines), Each("<|user|>\na {0}</s>\n<|assistant|>\nb</s>\n"));
  folder.write("lm/chat_template.jinja", "<|user|> <|assistant|>");
  EXPECT_THAT(rendered(lines), Each("user: a {0}\nassistant: b\n"));
}

TEST_F(Windows, ABrokenConversationNamesItsLine) {
  EXPECT_THAT(parse_conversations(R"({"text": "plain"})"), IsEmpty());
  EXPECT_THAT(error_of([] { parse_conversations("{\"messages\": []}\n{\"text\": \"a\"}"); }), fails_with("line 2"));
  EXPECT_THAT(error_of([] { parse_conversations(R"({"messages": [{"said": "a"}]})"); }), fails_with("line 1"));
}

}  // namespace
}  // namespace onnxquant
