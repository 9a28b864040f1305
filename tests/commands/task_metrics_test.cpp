// The main job finds each task's metric and reads its labels. The models give answers that are known beforehand.

#include "base/json/json_file.h"
#include "helpers/decoders.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

// Returns a BMP of 64 by 32 pixels of one grey.
std::string wide_image(char grey) {
  constexpr std::array<std::int32_t, 13> header{54 + (64 * 32 * 3), 0, 54, 40, 64, 32, 1 + (24 << 16)};
  return "BM" + std::string(reinterpret_cast<const char*>(header.data()), sizeof(header)) +
         std::string(std::size_t{64} * 32 * 3, grey);
}

class BuiltInMetrics : public testing::Test {
 protected:
  Json metric_of(const std::string& flags, int status = 0) {
    finished = folder.quantize("-m in/m.onnx -o q.onnx -p w8a32 --report r.json " + flags);
    EXPECT_EQ(finished.status, status) << flags << '\n' << finished.err;
    return finished.status == 0 ? read_json(folder / "r.json")["task_metric"] : Json();
  }

  // In each image, it finds a cat in the middle half. Letterboxing puts the image in the rows 8 to 24.
  void save_detector() {
    Model model = parse_model(
        R"(g (float[1,3,32,32] images) => (float[1,6,8] output0) <int64[3] shape = {1,6,8}, float tiny = {0.000001}> {
        flat = Flatten(images) a = MatMul(flat, w) b = Reshape(a, shape) c = Mul(b, tiny) output0 = Add(c, found) })",
        {{"w", {3072, 48}}, {"found", {1, 6, 8}}});
    std::vector<float> found(48);
    for (std::size_t field = 0; const float value : {16.0F, 16.0F, 16.0F, 8.0F, 0.0F, 0.9F}) found[8 * field++] = value;
    initializer(model, "found") = Tensor::of({1, 6, 8}, found);
    set_metadata(model, "author", "Ultralytics");
    set_metadata(model, "task", "detect");
    set_metadata(model, "names", "{0: 'dog', 1: 'cat'}");
    folder.save("in/m.onnx", model);
    folder.write("photos/a.bmp", wide_image(50));
    folder.write("photos/b.bmp", wide_image(90));
  }

  // Each token's answer is its row of `table`.
  void save_text_model(const std::string& output, const Tensor& table) {
    const std::int64_t width = table.shape().back();
    Model model = parse_model(
        fmt::format(
            R"(g (int64[batch,tokens] input_ids, int64[batch,tokens] attention_mask) => (float[batch,tokens,{0}] {1}) {{
        rows = Gather(table, input_ids) {1} = MatMul(rows, same) }})",
            width, output),
        {{"table", table.shape()}, {"same", {width, width}}});
    std::vector<float> same(static_cast<std::size_t>(width * width));
    for (std::size_t at = 0; at < same.size(); at += static_cast<std::size_t>(width) + 1) same[at] = 1;
    initializer(model, "table") = table;
    initializer(model, "same") = Tensor::of({width, width}, same);
    folder.save("in/m.onnx", model);
    write_word_tokenizer(folder, "in");
    Json tokenizer = read_json(folder / "in/tokenizer.json");
    tokenizer["decoder"] = {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}};
    tokenizer["added_tokens"].push_back({{"id", 181}, {"content", "[S]"}, {"special", true}});
    folder.write("in/tokenizer.json", tokenizer.dump());
  }

  // w1 begins a name, and w2 continues it.
  void save_tagger() {
    std::vector<float> table(std::size_t{184} * 3);
    for (std::size_t word = 0; word < 184; ++word) table[(3 * word) + (word < 3 ? word : 0)] = 1;
    save_text_model("logits", Tensor::of({184, 3}, table));
    folder.write("in/config.json", R"({"id2label": {"0": "O", "1": "B-PER", "2": "I-PER"}})");
  }

  Folder folder;
  Folder::Finished finished;
};

TEST_F(BuiltInMetrics, ADetectorIsHeldAgainstItsOwnBoxes) {
  save_detector();
  const Json metric = metric_of("--eval-data photos");
  EXPECT_EQ(metric["name"], "map");
  EXPECT_EQ(metric["against"], "float");
  EXPECT_EQ(metric["after"], 100);
}

TEST_F(BuiltInMetrics, CocoAndYoloLabelsGiveTheSamePrecision) {
  save_detector();
  // The second cat overlaps the found box by 2/3.
  folder.write("coco.json", R"({"categories": [{"id": 3, "name": "Cat"}, {"id": 9, "name": "dog"}],
      "images": [{"id": 1, "file_name": "a.bmp", "width": 64, "height": 32}, {"id": 2, "file_name": "b.bmp", "width": 64, "height": 32}],
      "annotations": [{"image_id": 1, "category_id": 3, "bbox": [16, 8, 32, 16], "segmentation": [[1, 2]]},
                      {"image_id": 2, "category_id": 3, "bbox": [22.4, 8, 32, 16], "iscrowd": 0}]})");
  folder.write("labels/a.txt", "1 0.5 0.5 0.5 0.5\r\n\r\n");
  folder.write("labels/b.txt", "1\t0.35 0.25 0.85 0.25 0.85 0.75 0.35 0.75");
  const double by_coco = metric_of("--eval-data photos --labels coco.json")["before"];
  // At six of the ten thresholds only the first cat is found, before or after the wrong box.
  EXPECT_THAT(by_coco, testing::AnyOf(testing::DoubleNear(40 + (60 * 51.0 / 101), 0.01),
                                      testing::DoubleNear(40 + (30 * 51.0 / 101), 0.01)));
  EXPECT_NEAR(metric_of("--eval-data photos --labels labels")["before"], by_coco, 1e-9);

  folder.write("labels/a.txt", "1 32 16 32 16");
  metric_of("--eval-data photos --labels labels", 2);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("a.txt"), HasSubstr("shares of the image")));
  for (const char* name : {"labels/a.txt", "labels/b.txt"}) folder.write(name, "");
  metric_of("--eval-data photos --labels labels", 2);
  EXPECT_THAT(finished.err, HasSubstr("no object"));
  folder.write("coco.json", "[]");
  metric_of("--eval-data photos --labels coco.json", 2);
  EXPECT_THAT(finished.err, HasSubstr("COCO's format"));
}

TEST_F(BuiltInMetrics, EmbeddingsAreJudgedByTheirNeighbours) {
  save_text_model("last_hidden_state", random_tensor({184, 32}, 1));
  folder.write("text.txt", word_lines(200));
  const Json metric = metric_of("--eval-data text.txt");
  EXPECT_EQ(metric["name"], "recall_at_10");
  EXPECT_THAT(metric["after"].get<double>(), AllOf(Gt(90), Lt(100)));
  metric_of("--eval-data text.txt --max-drop 0.001", 3);
  // Among so few texts, nearly all are each other's neighbours.
  folder.write("text.txt", word_lines(12));
  metric_of("--eval-data text.txt --max-drop 50", 3);
}

TEST_F(BuiltInMetrics, ScoredPairsGiveSpearmansCorrelation) {
  save_text_model("last_hidden_state", random_tensor({184, 256}, 1));
  // The pairs share 4, 3, 1 and 0 words, and the scores swap the two in the middle.
  folder.write("pairs.csv",
               "sentence1;sentence2;Score\nw1 w2 w3 w4;w1 w2 w3 w4;5\nw1 w2 w3 w4;w1 w2 w3 w9;1,5\n"
               "w1 w2 w3 w4;w1 w7 w8 w9;2\nw1 w2 w3 w4;w6 w7 w8 w9;0\n");
  const Json metric = metric_of("--eval-data pairs.csv --labels score");
  EXPECT_EQ(metric["name"], "spearman");
  EXPECT_NEAR(metric["before"], 80, 1e-6);
}

TEST_F(BuiltInMetrics, EntitiesAreReadFromConll) {
  save_tagger();
  folder.write("text.txt", word_lines(100));
  EXPECT_EQ(metric_of("--eval-data text.txt")["name"], "f1");
  // Of three names, the model finds the first, cuts the second short and misses the third.
  const std::string words = "w1 B-PER\nw2 I-PER\nw5 O\n\nw6 O\nw1 B-PER\nw7 I-PER\n\nw8 B-PER\n";
  for (const std::string& text : {words, "-DOCSTART- -X- O\n\n" + words + "\n\n", "My test set\n" + words}) {
    folder.write("test.txt", text);
    EXPECT_NEAR(metric_of("--eval-data test.txt --labels test.txt")["before"], 40, 1e-9) << text;
  }
  metric_of("--eval-data text.txt --labels test.txt", 2);
  EXPECT_THAT(finished.err, HasSubstr("none of the sentences"));
}

TEST_F(BuiltInMetrics, LinesOfTextGetACharacterErrorRate) {
  Model model = parse_model(R"(g (float[1,3,2,4] x) => (float[1,6,4] y) <int64[3] shape = {1,6,4},
      float[4,4] same = {1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,0,1}> { frames = Reshape(x, shape) y = MatMul(frames, same) })");
  set_metadata(model, "character", "a\nß");
  folder.save("in/m.onnx", model);
  std::vector<float> frames(24);
  // A blank parts two equal characters, and the last class is the space.
  for (std::size_t at = 0; const std::size_t own : {1U, 1U, 0U, 1U, 3U, 2U}) frames[(4 * at++) + own] = 1;
  folder.save_npz("x.npz", {{"x", Tensor::of({1, 1, 3, 2, 4}, frames)}});
  folder.write("texts.txt", "aß ß\n");
  const Json metric = metric_of("--eval-data x.npz --labels texts.txt");
  EXPECT_EQ(metric["name"], "cer");
  EXPECT_EQ(metric["before"], 25);
}

}  // namespace
}  // namespace onnxquant
