#include "data/sources/model_source.h"
#include "data/text/stages.h"
#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

using Texts = std::vector<std::string>;

Ids ids_of(const std::string& spec, const std::string& text) {
  return Tokenizer(Spec::parse(spec)).encode(Texts{text}, 100).ids;
}

class VocabularyFile : public testing::Test {
 protected:
  Tokens encode(const Texts& texts, std::size_t longest = 100) {
    folder.write("vocab.txt", "[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\nun\r\n##able\r\ncafe\r\n!\r\n猫\r\n");
    return load_text_encoder(files_of((folder / "").string(), log))->tokenizer.encode(texts, longest);
  }

  Folder folder;
  Log log;
};

TEST_F(VocabularyFile, GivesBertsPipeline) {
  EXPECT_THAT(encode({"UNable\u00a0Café!猫[MASK] unfit"}).ids, ElementsAre(2, 5, 6, 7, 8, 9, 4, 1, 3));
  folder.write("tokenizer_config.json", R"({"do_lower_case": false})");
  EXPECT_THAT(encode({"Café cafe"}).ids, ElementsAre(2, 1, 7, 3));
}

// The ids are those of the tokenizers library.
TEST(Tokenizer, TheFirstCharacterIsFollowedThroughEachNormalizer) {
  const auto ids = [](const std::string& normalizers, const std::string& text) {
    return ids_of(R"({"normalizer": {"type": "Sequence", "normalizers": [)" + normalizers + R"(]},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"},
        "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "a": 1, "_a": 2}}})",
                  text);
  };
  EXPECT_THAT(ids(R"({"type": "NFKC"}, {"type": "Lowercase"})", "Ａ"), ElementsAre(2));
  EXPECT_THAT(ids(R"({"type": "NFKC"}, {"type": "Nmt"}, {"type": "Lowercase"})", "\vＡ"), ElementsAre(1));
  EXPECT_THAT(error_of([&] { ids(R"({"type": "Replace", "pattern": {"Regex": "^"}, "content": "▁"})", "a"); }),
              fails_with("'first' is not supported"));
}

TEST_F(VocabularyFile, CutsTheLongerTextOfAPairFirst) {
  const Tokens tokens = encode({"un un un un un", "! !"}, 8);
  EXPECT_THAT(tokens.ids, ElementsAre(2, 5, 5, 5, 3, 8, 8, 3));
  EXPECT_THAT(tokens.type_ids, ElementsAre(0, 0, 0, 0, 0, 1, 1, 1));
  EXPECT_THAT(encode({"un un un", "! ! !"}, 6).ids, ElementsAre(2, 5, 3, 8, 8, 3));
}

TEST_F(VocabularyFile, ALongDocumentGivesTheIdsOfItsStart) {
  std::string document;
  for (int at = 0; at < 5000; ++at) document += "unable café 猫 ";
  EXPECT_THAT(encode({document}, 8).ids, ElementsAre(2, 5, 6, 7, 9, 5, 6, 3));
  EXPECT_THAT(encode({"!", document}, 8).ids, ElementsAre(2, 8, 3, 5, 6, 7, 9, 3));
  EXPECT_THAT(encode({std::string(50'000, ' ') + "cafe!"}, 8).ids, ElementsAre(2, 7, 8, 3));
}

// This tokenizer fails on a word that it does not know, and so shows which words it has looked at.
TEST(Tokenizer, NeverLooksAtTheFarEndOfADocumentThatIsCut) {
  const std::string spec = R"({"pre_tokenizer": {"type": "WhitespaceSplit"},
      "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"a": 0}}})";
  std::string document;
  for (int at = 0; at < 20'000; ++at) document += "a ";
  EXPECT_THAT(ids_of(spec, document + "odd"), SizeIs(100));
  EXPECT_NE(error_of([&] { ids_of(spec, "a odd"); }), "no error");
}

TEST(CharacterMap, NormalizesBeforeTheModel) {
  // A trie of three units, which maps a to b.
  const std::string spec =
      R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "DAAAAACAAQBhDQAAAAAAgGIA"},
      "model": {"vocab": {"a": 0, "b": 1, "c": 2}, "merges": []}})";
  EXPECT_THAT(ids_of(spec, "cab"), ElementsAre(2, 1, 1));
}

TEST(BytePairs, MergeByRankOverSpelledBytes) {
  const std::string spec = R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
      "added_tokens": [{"id": 20, "content": "<mask>", "lstrip": true}],
      "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 21], "sep": ["</s>", 22]},
      "model": {"vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "bc": 4, "ab": 5, "Ġa": 6, "Ã": 7, "©": 8, "abc": 9},
                "merges": ["b c", ["a", "b"], "Ġ a", "a bc"]}})";
  EXPECT_THAT(ids_of(spec, "abc abc  é <mask>ab"), ElementsAre(21, 9, 6, 4, 3, 3, 7, 8, 20, 5, 22));
}

TEST(Unigram, TakesTheBestCutAndJoinsUnknownCharacters) {
  const std::string spec =
      R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "Lowercase"}]},
      "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
      "model": {"unk_id": 0, "vocab": [["<unk>", 0], ["▁", -1], ["▁ab", -5], ["▁a", -2], ["bc", -2], ["c", -1], ["fi", -3]]}})";
  EXPECT_THAT(ids_of(spec, "ABC abﬁ xyzc"), ElementsAre(3, 4, 2, 6, 1, 0, 5));
}

TEST(CharacterMap, ReplacesWhatItsTrieHolds) {
  // The root's offset is 0, so unit 2 is its child for the byte 2. That has a value at unit 3, which points to "x".
  EXPECT_EQ(make_character_map("EAAAAAAAAAAAAAAAAgUAAAAAAIB4AA==")("\x02\x01"), "x\x01");
  EXPECT_THAT(error_of([] { make_character_map("/////w=="); }), fails_with("cut short"));
}

TEST(PreTokenizers, TreatDelimitersAsTold) {
  const auto pieces = [](const std::string& behavior) {
    Texts texts;
    const Spec step{{"type", "Split"}, {"pattern", {{"String", "."}}}, {"behavior", behavior}};
    for (const Piece& piece : make_pre_tokenizers({{"pre_tokenizer", step}, {"model", nullptr}})({.text = "a..b"}))
      texts.push_back(piece.text);
    return texts;
  };
  EXPECT_THAT(pieces("Removed"), ElementsAre("a", "b"));
  EXPECT_THAT(pieces("Isolated"), ElementsAre("a", ".", ".", "b"));
  EXPECT_THAT(pieces("Contiguous"), ElementsAre("a", "..", "b"));
  EXPECT_THAT(pieces("MergedWithPrevious"), ElementsAre("a.", ".", "b"));
  EXPECT_THAT(pieces("MergedWithNext"), ElementsAre("a", ".", ".b"));
}

TEST(Tokenizer, NamesAPartThatIsNotSupported) {
  const auto error = [](const std::string& part) {
    const Folder folder;
    folder.write("tokenizer.json", "{" + part + R"(, "model": {"type": "WordPiece", "vocab": {"[UNK]": 0}}})");
    Log log;
    return error_of([&] { load_text_encoder(files_of((folder / "").string(), log)); });
  };
  EXPECT_THAT(error(R"("normalizer": {"type": "Odd"})"), fails_with("normalizer 'Odd' is not supported"));
  EXPECT_THAT(error(R"("added_tokens": [{"id": 4e32, "content": "a"}])"), fails_with("is no whole number"));
  EXPECT_THAT(error(R"("post_processor": {"type": "BertProcessing", "cls": ["a", 1.5], "sep": ["b", 2]})"),
              fails_with("1.5 is no whole number"));
  EXPECT_THAT(error(R"("added_tokens": [{"id": 18446744073709551615, "content": "a"}])"), fails_with("usable size"));
  EXPECT_THAT(error(R"("version": "3.0")"), fails_with("version of tokenizer.json '3.0' is not supported"));
  EXPECT_THAT(error(R"("pre_tokenizer": {"type": "UnicodeScripts"})"), fails_with("'UnicodeScripts' is not supported"));
  EXPECT_THAT(error(R"("post_processor": {"type": "Other"})"), fails_with("'Other' is not supported"));
}

TEST(Tokenizer, ReadsVersionTwo) {
  const std::string spec = R"({"version": "2.0", "piece_normalizer": {"type": "PrefixSpace"},
      "pre_tokenizer": {"type": "Split", "pattern": {"Regex": {"pattern": " ?a{1,2}+", "syntax": "fancy_regex"}}},
      "post_processor": {"type": "TemplateProcessing", "single": [{"ids": [7, 8]}, {"seq": "A"}], "pair": []},
      "model": {"type": "BPE", "byte_level": true, "vocab": {"a": 0, "Ġ": 1, "aa": 2}, "merges": [["a", "a"]]}})";
  EXPECT_THAT(ids_of(spec, "aaa"), ElementsAre(7, 8, 1, 2, 0));
}

}  // namespace
}  // namespace onnxquant
