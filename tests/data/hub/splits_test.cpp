#include "data/hub/splits.h"

#include "helpers/matchers.h"

namespace onnxquant {
namespace {

using Files = std::vector<std::string>;

Files chosen(const Files& files, HubSplit wanted = HubSplit::training) {
  return preferred_split(splits_by_names(files), wanted).files;
}

TEST(Splits, ShardsComeBeforeFoldersAndThoseBeforeFileNames) {
  EXPECT_THAT(
      chosen({"data/test_sft-00000-of-00001.parquet", "data/train_sft-00000-of-00001.parquet", "train.parquet"}),
      ElementsAre("data/train_sft-00000-of-00001.parquet"));
  EXPECT_THAT(chosen({"test/train_01.jpg", "training/test_01.jpg"}), ElementsAre("training/test_01.jpg"));
  EXPECT_THAT(chosen({"constraint.csv", "my-train2.csv", "testing.csv"}), ElementsAre("my-train2.csv"));
  EXPECT_THAT(chosen({"a.csv", "b.csv"}), SizeIs(2));
}

TEST(Splits, ACheckPrefersValidationAndThenTest) {
  EXPECT_THAT(chosen({"dev.csv", "test.csv", "train.csv"}, HubSplit::validation), ElementsAre("dev.csv"));
  EXPECT_THAT(chosen({"evaluation.csv", "train.csv"}, HubSplit::validation), ElementsAre("evaluation.csv"));
}

TEST(Splits, ACardDeclaresThemInSeveralForms) {
  const Files files{"en/a/x.csv", "en/test.csv", "fr/train.csv", "y.csv"};
  const auto subsets = subsets_in_card(
      "---\r\nconfigs:\r\n"
      "- {config_name: en, data_files: [{split: train, path: ['**/y.csv', 'en/*/*']}, {split: test, path: "
      "en/*.csv}]}\r\n"
      "- {config_name: default, data_dir: fr}\r\n---\r\n# Title\r\n",
      files);
  ASSERT_THAT(subsets, SizeIs(2));
  EXPECT_FALSE(subsets[0].is_default);
  EXPECT_THAT(subsets[0].splits.at(0).files, ElementsAre("en/a/x.csv", "y.csv"));
  EXPECT_THAT(subsets[0].splits.at(1).files, ElementsAre("en/test.csv"));
  EXPECT_TRUE(subsets[1].is_default);
  EXPECT_THAT(subsets[1].splits.at(0).files, ElementsAre("fr/train.csv"));
  EXPECT_THAT(subsets_in_card("# No header\nconfigs: [", files), IsEmpty());
  EXPECT_THAT(error_of([&] { subsets_in_card("---\nconfigs: [\n---\n", files); }), HasSubstr("README.md"));
}

}  // namespace
}  // namespace onnxquant
