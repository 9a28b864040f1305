#include "data/text/text_file.h"

#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

std::vector<TextSample> read(const std::string& name, const std::string& bytes,
                             const std::vector<std::string>& columns = {}) {
  const Folder folder;
  Log log;
  return read_text_samples(folder.write(name, bytes), columns, log);
}

TEST(TextFiles, EveryWayToSaveGivesTheSameSamples) {
  for (const auto& [name, bytes] : std::vector<std::pair<std::string, std::string>>{
           {"a.txt", "one, \"two\"\ntrès\n"},
           {"a.TXT", "\xEF\xBB\xBFone, \"two\"\r\n\r\n \r\ntrès"},
           {"a.txt", "one, \"two\"\rtrès\r"},
           {"a.csv", "label,text\n1,\"one, \"\"two\"\"\"\n0,très\n"},
           {"a.csv", "sep=;\nMy export, 2024;\n;\n Text ;Label\r\n\"one, \"\"two\"\"\";1\r\n;\r\ntrès;0,5\r\n"},
           {"a.csv", "text\none, \"two\"\ntrès\n"},
           {"a.csv", "id\tremark\n1\t\"one, \"\"two\"\"\"\n2\ttrès\n"},
           {"a.tsv", "sentence\tlabel\none, \"two\"\t1\ntrès\t0\n"},
           {"a.tsv", "1\tone, \"two\"\n0\ttrès\n"},
           {"a.jsonl", "{\"id\": NaN, \"words\": \"one, \\\"two\\\"\"}\n\n{\"words\": \"tr\\u00e8s\"}\n"}}) {
    EXPECT_THAT(read(name, bytes), ElementsAre(ElementsAre("one, \"two\""), ElementsAre("très"))) << bytes;
  }
}

TEST(TextFiles, ARowOfTotalsIsNoSampleButAWordIs) {
  const std::string table = "text;label;weight\na;1;0,25\nb;1;0,5\n";
  for (const char* totals : {"Total;2;0,75", "GRAND TOTAL:;;0,75", "Sum;2;\n\n"})
    EXPECT_THAT(read("a.csv", table + totals), ElementsAre(ElementsAre("a"), ElementsAre("b"))) << totals;
  for (const char* sample : {"Total;1;0,75", "Total;;", "Total recall;2;0,75"})
    EXPECT_THAT(read("a.csv", table + sample), SizeIs(3)) << sample;
  EXPECT_THAT(read("a.csv", "text,label\na,1\nb,0\ntotal,1\n"), SizeIs(3));

  const Folder folder;
  Log log;
  EXPECT_THAT(read_text_samples(folder.write("a.csv", "text,share\na,0.33\nb,0.33\nc,0.33\nTotal,1.00\n"), {}, log),
              SizeIs(3));
  EXPECT_THAT(log.warnings(), ElementsAre(HasSubstr("a.csv: its last row holds the sums")));
}

TEST(TextFiles, AStrayNulIsText) {
  using namespace std::string_literals;
  EXPECT_THAT(read("a.txt", "one\0two\nthree\n"s), ElementsAre(ElementsAre("one\0two"s), ElementsAre("three")));
  EXPECT_THAT(read("a.csv", "text,label\none\0two,1\nthree,0\n"s),
              ElementsAre(ElementsAre("one\0two"s), ElementsAre("three")));
  EXPECT_THAT(error_of([] { read("a.txt", "o\0n\0e\0\n\0"s); }), fails_with("UTF-16 without a byte-order mark"));
}

TEST(TextFiles, PairsComeByTheirUsualOrGivenNames) {
  EXPECT_THAT(read("a.tsv", "score\tSentence2\tSentence1\n1\tb\ta\n"), ElementsAre(ElementsAre("a", "b")));
  EXPECT_THAT(read("a.csv", "x,y,z\na,b,\"c\nd\"\n", {"Z", "x"}), ElementsAre(ElementsAre("c\nd", "a")));
}

TEST(TextFiles, ACellThatHoldsAUsualNameIsNoHeader) {
  EXPECT_THAT(read("a.csv", "0,fine\n1,review\n"), ElementsAre(ElementsAre("fine"), ElementsAre("review")));
  EXPECT_THAT(error_of([] { read("a.csv", "name,type,body\na,text,hello\nb,image,there\n"); }),
              rejects_with("'name', 'type', 'body'"));
  EXPECT_THAT(read("a.tsv", "ham\tgo on\nspam\twin\n", {"2"}), ElementsAre(ElementsAre("go on"), ElementsAre("win")));
}

TEST(TextFiles, NanIsMissingOnlyOutsideOfStrings) {
  EXPECT_THAT(read("a.jsonl", R"({"text": "NaN \" -Infinity", "score": NaN})"),
              ElementsAre(ElementsAre("NaN \" -Infinity")));
}

TEST(TextFiles, AListIsNoTextAndNoReasonToTakeTheLabel) {
  EXPECT_THAT(error_of([] { read("a.jsonl", R"({"text": ["a"], "label": "good"})"); }),
              fails_with("'text' holds a list"));
  EXPECT_THAT(error_of([] { read("a.jsonl", R"({"id": "a1", "messages": [{}]})"); }), rejects_with("--text-column"));
}

TEST(TextFiles, NoRowIsMergedDroppedOrTakenFromTheHeader) {
  EXPECT_THAT(read("a.tsv", "sentence\tlabel\n\"it opens\t1\nand closes\"\t0\n"),
              ElementsAre(ElementsAre("\"it opens"), ElementsAre("and closes\"")));
  EXPECT_THAT(read("a.csv", "remark\nthe first one\nthe second one\n"),
              ElementsAre(ElementsAre("the first one"), ElementsAre("the second one")));
  EXPECT_THAT(read("a.jsonl", "{\"text\": \"a\"}\n{\"Text\": \"b\"}\n"),
              ElementsAre(ElementsAre("a"), ElementsAre("b")));
  EXPECT_THAT(error_of([] { read("a.jsonl", "{\"text\": \"a\"}\n{\"body\": \"b\"}\n"); }),
              fails_with("record 2 has 'body', where the others have 'text'"));
  EXPECT_THAT(read("a.jsonl", R"({"translation": {"de": "ja", "en": "yes"}})", {"translation.en"}),
              ElementsAre(ElementsAre("yes")));
}

TEST(TextFiles, DoubtAndDamageNameTheirCause) {
  const auto error = [](const std::string& name, const std::string& bytes,
                        const std::vector<std::string>& columns = {}) {
    return error_of([&] { read(name, bytes, columns); });
  };
  EXPECT_THAT(error("a.csv", "x,y\na,b\nc,d\n"), rejects_with("--text-column"));
  EXPECT_THAT(error("a.csv", "x,y\na,b\nc,d\n", {"z"}), rejects_with("the columns are 'x', 'y'"));
  EXPECT_THAT(error("a.csv", "text,label\na,1\nb, c,0\n"), fails_with("line 3 does not have the 2 cells"));
  EXPECT_THAT(error("a.csv", "text,label\n\"a,1\nb,0\n"), fails_with("line 2 has a quoted cell"));
  EXPECT_THAT(error("a.txt", "fine\ncaf\xE9\n"), fails_with("line 2 is not UTF-8"));
  EXPECT_THAT(error("a.jsonl", "{\"text\": \"a\"}\n{oops\n"), fails_with("line 2"));
  EXPECT_THAT(error("a.csv", "PK\x03\x04\xFF"), fails_with("Save it as CSV"));
  EXPECT_THAT(error("a.txt", "\n \n"), fails_with("holds no text"));
}

}  // namespace
}  // namespace onnxquant
