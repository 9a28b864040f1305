// An export folder with an encoder and its decoders.

#include <fmt/ranges.h>

#include <set>

#include "base/json/json_file.h"
#include "data/tensors/npy.h"
#include "data/text/tokenizer_files.h"
#include "helpers/decoders.h"
#include "helpers/matchers.h"
#include "helpers/model_sets.h"
#include "helpers/models.h"
#include "helpers/sounds.h"
#include "model/graph/load.h"
#include "model/tensor/convert.h"
#include "report/task_metric_view.h"
#include "runtime/sets/generator.h"

namespace onnxquant {
namespace {

class ModelSets : public testing::Test {
 protected:
  ModelSets() {
    write_translator(folder, "in");
    folder.write("lines.txt", word_lines(24));
  }

  Json report_of(const std::string& flags) {
    finished = folder.quantize("-m in -o out --report r.json " + flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return read_json(folder / "r.json");
  }

  [[nodiscard]] Model graph(const std::string& name) const { return load_model(folder / (name + ".onnx")).model; }

  [[nodiscard]] Generator generator(const std::string& root, const std::vector<std::string>& decoders) const {
    std::vector<Model> models{graph(root + "/encoder_model")};
    for (const std::string& name : decoders) models.push_back(graph(fmt::format("{}/{}", root, name)));
    std::vector<Signature> signatures;
    std::ranges::transform(models, std::back_inserter(signatures), Signature::of);
    std::vector<Generator::Part> parts;
    for (std::size_t at = 0; const GraphRole role : assign_roles(signatures)) {
      parts.push_back({role, signatures[at], std::make_shared<Session>(models[at], SessionOptions{})});
      ++at;
    }
    return {parts, read_generation([&](const std::string& name) {
              return name == "generation_config.json" ? std::optional(folder / "in" / name) : std::nullopt;
            })};
  }

  static Feed sentence(std::int64_t first) {
    return {{"input_ids", from_integers(ElementType::int64, {1, 3}, TokenIds{first, first + 7, first + 30})},
            {"attention_mask", from_integers(ElementType::int64, {1, 3}, TokenIds{1, 1, 1})}};
  }

  Folder folder;
  Folder::Finished finished;
};

TEST_F(ModelSets, TheCacheGivesTheAnswerThatReadingAllAgainGives) {
  const Generator uncached = generator("in", {"decoder_model"});
  std::set<TokenIds> answers;
  for (std::int64_t first = 0; first < 6; ++first) {
    const TokenIds expected = uncached.write(uncached.encode(sentence(first))).written;
    EXPECT_THAT(expected, AllOf(SizeIs(7), Each(Lt(180))));
    answers.insert(expected);
    for (const Generator& cached :
         {generator("in", {"decoder_model_merged"}), generator("in", {"decoder_model", "decoder_with_past_model"})})
      EXPECT_EQ(cached.write(cached.encode(sentence(first))).written, expected);
  }
  EXPECT_THAT(answers, SizeIs(Gt(2)));
}

TEST_F(ModelSets, EachGraphGetsTheFormThatSuitsItAndSaysWhy) {
  const Json report = report_of("--data lines.txt --target cpu");
  EXPECT_EQ(report["graphs"][0]["options"]["precision"], "int8");
  for (const std::string name : {"decoder_model", "decoder_with_past_model"})
    EXPECT_THAT(op_types(graph("out/" + name)), AllOf(Contains("MatMulNBits"), Not(Contains("QuantizeLinear"))));
  EXPECT_THAT(finished.out, AllOf(HasSubstr("real samples show the ranges"), HasSubstr("one token at a time")));
  EXPECT_THAT(report["graphs"], SizeIs(4));
  EXPECT_EQ(report["task_metric"]["name"], "agreement");
  EXPECT_GT(report["task_metric"]["after"], 60);
  EXPECT_EQ(folder.read("out/tokenizer.json"), folder.read("in/tokenizer.json"));
}

TEST_F(ModelSets, AnEncoderThatChangesTooManyAnswersGetsFloatActivations) {
  const auto metric_with = [&](const std::string& flags) {
    return report_of("--data lines.txt --eval-data more.txt --target cpu " + flags)["task_metric"]["after"]
        .get<double>();
  };
  folder.write("more.txt", word_lines(150, 2));
  const double narrow = metric_with("--no-rescue");
  const double wide = metric_with("--block-size 64");
  ASSERT_GT(wide, narrow);

  const std::string gate = fmt::format("--max-drop {}", 100 - ((wide + narrow) / 2));
  EXPECT_EQ(metric_with(gate), wide);
  EXPECT_THAT(op_types(graph("out/encoder_model")), AllOf(Contains("MatMulNBits"), Not(Contains("QuantizeLinear"))));
  EXPECT_THAT(finished.out, HasSubstr("Why: with 8-bit activations, the text agreement"));
  const std::string call = "-m in -o out --data lines.txt --eval-data more.txt --target cpu " + gate;
  for (const char* kept : {" --no-rescue", " --method minmax", " -p int8"})
    EXPECT_EQ(folder.quantize(call + kept).status, 3) << kept;
}

TEST_F(ModelSets, ASharedWeightIsRoundedOnceAndStoredOnceInEachFile) {
  report_of("--data lines.txt -p int4 --no-verify");
  const Generator merged = generator("out", {"decoder_model_merged"});
  const Generator separate = generator("out", {"decoder_model", "decoder_with_past_model"});
  const Feed encoded = merged.encode(sentence(3));
  const Answer answer = merged.write(encoded);
  EXPECT_EQ(separate.write(encoded).written, answer.written);
  EXPECT_EQ(to_floats(separate.logits_of(encoded, answer)), to_floats(merged.logits_of(encoded, answer)));
  // The table alone has 6400 bytes in 4 bits.
  EXPECT_LT(folder.read("out/decoder_model_merged.onnx").size(), folder.read("out/decoder_model.onnx").size() + 6400);
}

TEST_F(ModelSets, BothBranchesOfAMergedDecoderAreCalibrated) {
  const Json report = report_of("--data lines.txt -p int8 --no-rescue");
  const Model merged = graph("out/decoder_model_merged");
  const Node& choice = *std::ranges::find(merged.graph.nodes, "If", &Node::op_type);
  for (const Attribute& branch : choice.attributes)
    EXPECT_GT(std::ranges::count(branch.body.at(0).nodes, "QuantizeLinear", &Node::op_type), 2) << branch.name;
  EXPECT_THAT(report["float_nodes"], IsEmpty());
}

TEST_F(ModelSets, ADecoderThatOnlyContinuesIsNamedAndNotCalibratedOnAnEmptyCache) {
  Model continuing = tiny_decoder();
  continuing.graph.inputs[0].type.shape->at(1) = {1};
  write_word_tokenizer(folder, "lm");
  folder.save("lm/decoder_model.onnx", tiny_decoder());
  folder.save("lm/decoder_with_past_model.onnx", continuing);
  finished = folder.quantize("-m lm -o out --data lines.txt -p int4");
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.err, AllOf(HasSubstr("decoder_with_past_model.onnx: is quantized without the data"),
                                  HasSubstr("only continues from a cache"), Not(HasSubstr("decoder_model.onnx: is"))));
  for (const std::string name : {"decoder_model", "decoder_with_past_model"})
    EXPECT_THAT(op_types(graph("out/" + name)), Contains("MatMulNBits")) << name;
}

TEST_F(ModelSets, MaxDropWritesNothingIfTheAnswersChange) {
  finished = folder.quantize("-m in -o out --data lines.txt -p int4 --max-drop 0 --report r.json");
  EXPECT_EQ(finished.status, 3);
  EXPECT_THAT(finished.err, HasSubstr("text agreement against the float model is"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
  EXPECT_EQ(read_json(folder / "r.json")["model_written"], false);
  EXPECT_EQ(report_of("--data lines.txt -p int4 --max-drop 100")["model_written"], true);
}

TEST_F(ModelSets, AFailingGraphLeavesNoFolder) {
  Model broken = graph("in/decoder_with_past_model");
  initializer(broken, "wu") = Tensor::of({64, 64}, std::vector(4096, std::nanf("")));
  folder.save("in/decoder_with_past_model.onnx", broken);
  finished = folder.quantize("-m in -o out --data lines.txt -p int8");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("decoder_with_past_model.onnx"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_F(ModelSets, VariantsHaveTheNamesThatTransformersJsLoads) {
  const Json report = report_of("--data lines.txt --variants all");
  const Generator reference = generator("in", {"decoder_model_merged"});
  const Answer answer = reference.write(reference.encode(sentence(1)));
  const std::vector<float> expected = to_floats(reference.logits_of(reference.encode(sentence(1)), answer));
  for (const auto& [suffix, tolerance] : std::map<std::string, float>{
           {"quantized", 0.4}, {"int8", 0.4}, {"uint8", 0.4}, {"fp16", 0.05}, {"q4", 3}, {"q4f16", 3}}) {
    for (const std::string stem : {"encoder_model", "decoder_model_merged"}) {
      folder.write(fmt::format("{}/{}.onnx", suffix, stem),
                   folder.read(fmt::format("out/onnx/{}_{}.onnx", stem, suffix)));
      const bool may_round = suffix == "q4" && stem == "encoder_model";
      for_each_graph(graph(fmt::format("{}/{}", suffix, stem)).graph, [&](const Graph& own) {
        EXPECT_EQ(std::ranges::count(own.nodes, "GatherBlockQuantized", &Node::op_type), 0);
        const auto rounds_input = [](const Node& node) { return node.integer("accuracy_level", 0) == 4; };
        EXPECT_EQ(std::ranges::any_of(own.nodes, rounds_input), may_round);
      });
    }
    const Generator variant = generator(suffix, {"decoder_model_merged"});
    EXPECT_THAT(to_floats(variant.logits_of(variant.encode(sentence(1)), answer)),
                testing::Pointwise(testing::FloatNear(tolerance), expected))
        << suffix;
  }
  EXPECT_THAT(report["variants"], SizeIs(6));
  EXPECT_THAT(finished.err, Not(HasSubstr("both have a dimension")));
  EXPECT_THAT(finished.out, AllOf(HasSubstr("text agreement"), HasSubstr("\n  q4f16 ")));
  // A later run adds to the folder, and still owns all of it.
  const std::vector<std::string> files = folder.files();
  report_of("--variants fp16");
  report_of("--variants q4");
  EXPECT_EQ(folder.files(), files);
  EXPECT_THAT(folder.quantize("-m in -o out --variants q3").err, HasSubstr("'q3' is not one of"));
  EXPECT_EQ(folder.quantize("-m in -o out --variants q4 -p int8").status, 2);
}

TEST_F(ModelSets, SpeechIsScoredAgainstItsTranscripts) {
  make_it_listen(folder, "in");
  for (int at = 1; at <= 8; ++at) write_sound(folder, fmt::format("sounds/{}.wav", at), tone(400.0 * at, 0.8));
  ASSERT_EQ(folder.quantize("sample -m in/encoder_model.onnx --data sounds/3.wav -o heard").status, 0);
  const Generator reference = generator("in", {"decoder_model_merged"});
  const Feed features{{"input_features", open_npz(folder / "heard/0000.npz").at("input_features").read_all()}};
  const TokenIds words = reference.write(reference.encode(features)).written;
  ASSERT_THAT(words, SizeIs(7));
  // The transcript has the model's seven words in capitals, and one more.
  folder.write("said.csv", fmt::format("file,text\n3.wav,\"W{}, indeed.\"\n", fmt::join(words, " W")));
  const Json metric =
      report_of("--data sounds --eval-data sounds --labels said.csv -p fp16 --no-keep-io-types")["task_metric"];
  EXPECT_EQ(metric["name"], "wer");
  EXPECT_EQ(metric["count"], 8);
  EXPECT_DOUBLE_EQ(metric["before"], 12.5);
  EXPECT_THAT(finished.err, HasSubstr("leaves out 7 checked files"));
}

TEST_F(ModelSets, ABareVocabularyGivesWordsToo) {
  for (const std::string space : {"Ġ", "▁", "|"}) {
    const auto path = folder.write("vocab.json", fmt::format(R"({{"<s>": 0, "a": 1, "{0}": 2, "{0}b": 3}})", space));
    const auto text_of = load_detokenizer(
        [&](const std::string& name) { return name == "vocab.json" ? std::optional(path) : std::nullopt; });
    EXPECT_EQ(text_of(TokenIds{0, 1, 1, 3}), "aa b");
  }
}

TEST_F(ModelSets, AnUnreadableVocabularyIsAnErrorOnlyIfAGateNeedsIt) {
  std::filesystem::remove(folder / "in/tokenizer.json");
  folder.write("in/vocab.json", R"({"eng": {"a": 0}})");
  folder.save_npz("ids.npz", sentence(1));
  report_of("--data ids.npz -p w8a32");
  EXPECT_THAT(finished.err, HasSubstr("The answers are not compared"));
  EXPECT_EQ(folder.quantize("-m in -o out --data ids.npz -p w8a32 --max-drop 1").status, 2);
}

TEST_F(ModelSets, OptionsForOneModelAreRefusedByName) {
  EXPECT_THAT(folder.quantize("-m in --batch-size 1").err, HasSubstr("cannot go with a folder"));
  EXPECT_THAT(folder.quantize("-m in -o one.onnx").err, HasSubstr("this run writes several"));
  std::filesystem::remove(folder / "in/generation_config.json");
  EXPECT_THAT(folder.quantize("-m in --data lines.txt").err, HasSubstr("decoder_start_token_id"));
}

TEST_F(ModelSets, ABatchTakesTheFolderAsOneModel) {
  std::filesystem::create_directory(folder / "zoo");
  std::filesystem::rename(folder / "in", folder / "zoo/translator");
  const std::string call = "batch zoo -o out --data lines.txt -p w8a32 --no-verify";
  EXPECT_THAT(folder.quantize(call).out, HasSubstr("1 model: 1 done"));
  EXPECT_THAT(folder.files(), Contains("out/translator_qdq/decoder_model_merged.onnx"));
  EXPECT_THAT(folder.quantize(call).out, HasSubstr("1 up to date"));
  folder.write("zoo/translator/generation_config.json", R"({"decoder_start_token_id": 5, "max_length": 4})");
  EXPECT_THAT(folder.quantize(call).out, HasSubstr("1 done"));
}

TEST(TaskMetrics, AFewChangedWordsWarnButCostNoSpeed) {
  const auto metric = [](double percent, std::size_t words) {
    return TaskMetric{.value = {0, percent}, .count = words};
  };
  EXPECT_FALSE(drops_too_much(metric(4, 50), {}));
  EXPECT_TRUE(drops_too_much(metric(5, 80), {}));
  EXPECT_FALSE(surely_drops_too_much(metric(5, 80), {}));
  EXPECT_TRUE(surely_drops_too_much(metric(5, 800), {}));
  EXPECT_TRUE(surely_drops_too_much(metric(5, 80), 4));
}

TEST(Generation, WhispersPromptAsksForATranscriptWithoutTimestamps) {
  const Folder folder;
  const auto read = [&](const std::string& more) {
    const auto path = folder.write("g.json", R"({"decoder_start_token_id": 1, "eos_token_id": [2, 3], "max_length": 20,
        "no_timestamps_token_id": 9, "lang_to_id": {"<|en|>": 4, "<|de|>": 5}, "task_to_id": {"transcribe": 7})" +
                                                 more + "}");
    return read_generation(
        [&](const std::string& name) { return name == "generation_config.json" ? std::optional(path) : std::nullopt; });
  };
  const Generation detecting = read(R"(, "is_multilingual": true)");
  EXPECT_THAT(detecting.languages, UnorderedElementsAre(4, 5));
  EXPECT_THAT(detecting.after_language, ElementsAre(7, 9));
  EXPECT_THAT(detecting.endings, ElementsAre(2, 3));
  EXPECT_GT(detecting.most_tokens, 20);
  EXPECT_THAT(read(R"(, "is_multilingual": true, "language": "de")").opening, ElementsAre(1, 5));
  const Generation forced = read(R"(, "is_multilingual": true, "forced_decoder_ids": [[1, 5], [2, 8]])");
  EXPECT_THAT(forced.opening, ElementsAre(1, 5));
  EXPECT_THAT(forced.after_language, ElementsAre(8, 9));
  EXPECT_THAT(read("").after_language, ElementsAre(9));
  EXPECT_EQ(read(R"(, "max_target_positions": 30.0, "max_position_embeddings": 1e30)").most_tokens, 30);
  EXPECT_THAT(read(R"(, "suppress_tokens": [6.0])").suppressed, ElementsAre(6));
  for (const std::string id : {"6.5", "1e30", "-1e19"})
    EXPECT_THAT(error_of([&] { read(R"(, "suppress_tokens": [)" + id + "]"); }),
                AllOf(rejects_with("is no whole number"), HasSubstr("in 'generation_config.json'")));
}

}  // namespace
}  // namespace onnxquant
