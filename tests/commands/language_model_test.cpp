// The main job on decoders, as users run it.

#include "base/json/json_file.h"
#include "helpers/decoders.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/passes/decoder.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using Style = DecoderShape::Style;

// Computes the mean KL divergence on new text, with plain loops and no cache.
double plain_kl(const Model& source, const Model& result) {
  Random random(9);
  TokenIds tokens;
  while (tokens.size() < 1024)
    tokens.push_back(tokens.size() % 64 == 0 ? 181 : static_cast<std::int64_t>(random.below(1 + random.below(180))));
  const Feed feed = find_decoder(source)->feed(tokens, 16);
  const std::array logits{to_doubles(run(source, feed)[0]), to_doubles(run(result, feed, /*fused=*/true)[0])};
  const std::size_t width = logits[0].size() / tokens.size();
  double sum = 0;
  for (std::size_t first = 0; first < logits[0].size(); first += width) {
    std::array<double, 2> totals{};
    for (std::size_t at = first; at < first + width; ++at)
      totals = {totals[0] + std::exp(logits[0][at]), totals[1] + std::exp(logits[1][at])};
    for (std::size_t at = first; at < first + width; ++at)
      sum += std::exp(logits[0][at]) / totals[0] * (logits[0][at] - logits[1][at] + std::log(totals[1] / totals[0]));
  }
  return sum / static_cast<double>(tokens.size());
}

class LanguageModel : public testing::Test {
 protected:
  LanguageModel() {
    use(tiny_decoder());
    write_word_tokenizer(folder, "lm");
    folder.write("lm/config.json", "{}");
    folder.write("text.txt", word_lines(250));
  }

  void use(const Model& model, bool with_sidecar = false) {
    folder.save("lm/model.onnx", source = model, with_sidecar);
  }

  Json report_of(const std::string& flags, int status = 0) {
    finished = folder.quantize("-m lm -o out --report r.json --sequence-length 64 --samples 24 " + flags);
    EXPECT_EQ(finished.status, status) << finished.err;
    return status == 0 || status == 3 ? read_json(folder / "r.json") : Json();
  }
  double kl_of(const std::string& flags) { return report_of(flags).at("language_model").at("kl"); }
  [[nodiscard]] Model result() const { return load_model(folder / "out/model.onnx").model; }

  Folder folder;
  Model source;
  Folder::Finished finished;
};

TEST_F(LanguageModel, ASlidingWindowsCacheIsReadPastItsEnd) {
  Model model = tiny_decoder({.style = Style::fused});
  Node& attention = *std::ranges::find(model.graph.nodes, "GroupQueryAttention", &Node::op_type);
  attention.set("local_window_size", std::int64_t{16});
  attention.set("sliding_window_cache", std::int64_t{1});
  use(model);
  const double reported = kl_of("-p int4 --data text.txt");
  EXPECT_NEAR(reported, plain_kl(source, result()), reported / 3);
}

TEST_F(LanguageModel, StatesStartAsZerosAndPositionsMayHaveSeveralAxes) {
  Model model = tiny_decoder({.style = Style::fused});
  const Graph more =
      parse_model(
          R"(g (float[batch,64,2] "past.2.conv", int64[3,batch,tokens] position_ids) => (float[batch,64,2] "present.2.conv") {
      "present.2.conv" = Cos("past.2.conv") })")
          .graph;
  model.graph.inputs.insert(model.graph.inputs.end(), more.inputs.begin(), more.inputs.end());
  model.graph.outputs.push_back(more.outputs.front());
  model.graph.nodes.push_back(more.nodes.front());
  const Feed feed = find_decoder(model).value().feed(TokenIds{7, 8});
  EXPECT_THAT(to_floats(feed.at("past.2.conv")), AllOf(SizeIs(128), Each(0)));
  EXPECT_THAT(to_integers(feed.at("position_ids")), ElementsAre(0, 1, 0, 1, 0, 1));
  use(model);
  EXPECT_LT(kl_of("-p int4 --data text.txt"), 0.015);
}

TEST_F(LanguageModel, ExpertsAreFittedToTheirTokensAndTheRouterStaysExact) {
  use(tiny_decoder({.style = Style::fused, .experts = 16}));
  const std::string only_experts = "-p int4 --data text.txt --op-types MoE,Gather ";
  const double nearest = kl_of(only_experts + "--rounding nearest --no-smooth");
  EXPECT_LT(kl_of(only_experts), 0.9 * nearest);

  const Json report = report_of("-p int4 --data text.txt --save-plan plan.json");
  EXPECT_NEAR(report["language_model"]["kl"], plain_kl(source, result()), 0.4 * plain_kl(source, result()));
  EXPECT_THAT(op_types(result()), AllOf(Contains("QMoE"), Not(Contains("MoE"))));
  EXPECT_EQ(report["float_nodes"][0], (Json{{"name", "router0"}, {"reason", "it routes tokens to experts"}}));
  EXPECT_LT(weight_bytes(result()), weight_bytes(source) / 5);
  EXPECT_EQ(find_node(result(), "query0").integer("bits", 0), 8);
  const std::string written = folder.read("out/model.onnx");
  ASSERT_EQ(folder.quantize("-m lm -o out --plan plan.json --no-verify").status, 0);
  EXPECT_TRUE(folder.read("out/model.onnx") == written);

  EXPECT_LT(kl_of("--data text.txt"), report["language_model"]["kl"].get<double>());
  EXPECT_LE(report_of("--data text.txt --max-size 0.46")["size_bytes"]["after"], 0.46 * (1 << 20));
}

TEST_F(LanguageModel, HalfScalesAreRightAtEveryLevelOfOptimization) {
  use(tiny_decoder({.style = Style::fused, .width = 256, .hidden = 256}));
  for (const std::string precision : {"int4", "w8a32"}) {
    report_of("--data text.txt -p " + precision);
    Model model = result();
    EXPECT_EQ(initializer(model, "wu0_scales").type(), ElementType::float16);
    EXPECT_EQ(initializer(model, "table_scales").type(), ElementType::float16);
    EXPECT_THAT(find_node(model, "embed").inputs, SizeIs(4));
    for (const bool fused : {false, true})
      EXPECT_GT(sqnr_db(source, model, find_decoder(source)->feed(TokenIds{181, 3, 5, 8}), fused), 10) << precision;
    EXPECT_THAT(executed_op_types(model), Not(Contains("Identity")));
  }
}

TEST_F(LanguageModel, ABudgetServesAModelThatIsTooDeepToMeasureEachMatrix) {
  use(tiny_decoder({.style = Style::fused, .layers = 12}));
  const Json plain = report_of("-p int4 --data text.txt --block-size 32");
  const double mib = plain["size_bytes"]["after"].get<double>() / (1 << 20);
  const Json fitted = report_of(fmt::format("--data text.txt --block-size 32 --max-size {}", 1.8 * mib));
  EXPECT_LT(fitted["language_model"]["kl"], 0.8 * plain["language_model"]["kl"].get<double>());
}

TEST_F(LanguageModel, TheConfigNamesNoBytesOfTheFloatSidecar) {
  folder.write(
      "lm/genai_config.json",
      R"({"model": {"type": "x", "decoder": {"filename": "model.onnx", "shared_initializers": [{"name": "table"}]}}})");
  report_of("--data text.txt");
  EXPECT_EQ(read_json(folder / "out/genai_config.json")["model"],
            Json::parse(R"({"type": "x", "decoder": {"filename": "model.onnx"}})"));
}

TEST_F(LanguageModel, EachStyleOfExportIsQuantizedAndItsDivergenceIsReportedRightly) {
  for (const Style style : {Style::plain, Style::merged, Style::fused}) {
    use(tiny_decoder({.style = style}));
    const Json report = report_of("-p int4 --data text.txt");
    const double found = plain_kl(source, result());
    EXPECT_LT(found, 0.015);
    EXPECT_NEAR(report["language_model"]["kl"], found, found / 3);
    EXPECT_EQ(report["checked_on"], "held_out");
    EXPECT_THAT(report["float_nodes"], IsEmpty());
    EXPECT_THAT(finished.out, AllOf(HasSubstr("in blocks of 32"), HasSubstr("perplexity"), Not(HasSubstr("present"))));
    EXPECT_THAT(finished.err, Not(HasSubstr("checker")));
    // Each weight, the tied table too, is stored once, in 4 bits and a scale for each 32.
    EXPECT_LT(weight_bytes(result()), weight_bytes(source) * 19 / 100);
    EXPECT_THAT(op_types(result()), AllOf(Contains("MatMulNBits"), Contains("GatherBlockQuantized")));
  }
}

TEST_F(LanguageModel, EachMethodLowersTheDivergence) {
  const double nearest = kl_of("-p int4 --data text.txt --rounding nearest --no-smooth");
  const double scaled = kl_of("-p int4 --data text.txt --rounding nearest");
  const double rounded = kl_of("-p int4 --data text.txt --no-smooth");
  const double both = kl_of("-p int4 --data text.txt");
  EXPECT_LT(scaled, 0.9 * nearest);
  EXPECT_LT(rounded, 0.95 * nearest);
  EXPECT_LT(both, std::min(scaled, rounded));
  EXPECT_LT(kl_of("-p w8a32 --data text.txt"), both / 30);
}

TEST_F(LanguageModel, WritesItsOwnTextWithoutDataOrATokenizer) {
  const double nearest = kl_of("-p int4 --eval-data text.txt --rounding nearest --no-smooth");
  EXPECT_LT(kl_of("-p int4 --eval-data text.txt"), 0.6 * nearest);
  std::filesystem::remove(folder / "lm/tokenizer.json");
  EXPECT_EQ(report_of("-p int4")["checked_on"], "synthetic");
  EXPECT_THAT(finished.out, HasSubstr("own text"));
}

TEST_F(LanguageModel, TheResultDependsNeitherOnThreadsNorOnTheCheck) {
  for (const std::string flags : {"-p int4", "--data text.txt --max-size 0.055"}) {
    report_of(flags + " --threads 1");
    const std::string first = folder.read("out/model.onnx");
    report_of(flags + " --threads 3 --no-verify");
    EXPECT_TRUE(folder.read("out/model.onnx") == first) << flags;
  }
}

TEST_F(LanguageModel, OddSizesArePaddedInEveryFormatAndForm) {
  use(tiny_decoder({.width = 72, .hidden = 50, .vocabulary = 203}));
  for (const std::string flags :
       {"-p int4", "-p int4 --block-size 16", "-p int4 --block-size 64 --symmetric", "-p w8a32 --no-symmetric",
        "-p int4 --weight-form qdq", "-p w8a32 --weight-form qdq --weight-type uint8"}) {
    report_of(flags + " --data text.txt");
    EXPECT_LT(plain_kl(source, result()), flags.starts_with("-p int4") ? 0.1 : 2e-3) << flags;
    EXPECT_EQ(full_check(result()), "") << flags;
  }
}

TEST_F(LanguageModel, AFileGetsStandardOperatorsUnlessItIsForTheCpu) {
  ASSERT_EQ(folder.quantize("-m lm/model.onnx -o q.onnx -p int4 --data text.txt --no-verify").status, 0);
  EXPECT_THAT(op_types(load_model(folder / "q.onnx").model),
              AllOf(Contains("DequantizeLinear"), Not(Contains("MatMulNBits"))));
  ASSERT_EQ(folder.quantize("-m lm/model.onnx -o q.onnx -p int4 --data text.txt --no-verify --target cpu").status, 0);
  EXPECT_THAT(op_types(load_model(folder / "q.onnx").model),
              AllOf(Not(Contains("DequantizeLinear")), Contains("MatMulNBits")));
}

TEST_F(LanguageModel, HalfSourcesKeepTheirType) {
  for (const ElementType type : {ElementType::float16, ElementType::bfloat16}) {
    use(in_type(tiny_decoder({.style = Style::fused}), type), /*with_sidecar=*/true);
    EXPECT_LT(kl_of("-p int4 --data text.txt"), 0.01);
    const Model model = result();
    for (const Initializer& stored : model.graph.initializers)
      EXPECT_NE(stored.tensor.type(), ElementType::float32) << stored.name;
    EXPECT_EQ(model.graph.outputs[0].type.element, type);
  }
}

TEST_F(LanguageModel, AFloat16BranchMultipliesInFloat) {
  use(in_type(tiny_decoder({.style = Style::merged}), ElementType::float16));
  EXPECT_LT(kl_of("-p int4 --data text.txt"), 0.02);
  const Model model = result();
  std::set<std::int64_t> levels;
  for (const Node* node : all_nodes(model.graph)) {
    if (node->op_type == "MatMulNBits") levels.insert(node->integer("accuracy_level", 0));
  }
  EXPECT_THAT(levels, ElementsAre(0));
}

TEST_F(LanguageModel, ABranchHasItsOwnZeroPoints) {
  use(tiny_decoder({.style = Style::merged}));
  EXPECT_LT(kl_of("-p int4 --data text.txt"), 0.02);
  const Model model = result();
  const GraphIndex index(model);
  std::vector<bool> are_local;
  for (const Node* node : all_nodes(model.graph)) {
    if (node->op_type == "MatMulNBits") are_local.push_back(index.graph_of(node->input(3)) == &index.graph_of(*node));
  }
  EXPECT_THAT(are_local, AllOf(Not(IsEmpty()), Each(true)));
}

TEST_F(LanguageModel, ASizeBudgetIsKeptAndUsed) {
  report_of("--data text.txt --max-size 0.01", 2);
  const std::size_t named = finished.err.find("at least ");
  ASSERT_NE(named, std::string::npos) << finished.err;
  const double least = std::stod(finished.err.substr(named + 9));
  double last_kl = 1;
  for (const double extra : {0.0, 0.01, 0.1}) {
    const double mib = least + extra;
    const Json report = report_of(fmt::format("--data text.txt --max-size {}", mib));
    EXPECT_LE(std::filesystem::file_size(folder / "out/model.onnx"), mib * (1 << 20));
    EXPECT_LT(report["language_model"]["kl"], last_kl);
    last_kl = report["language_model"]["kl"];
  }
  EXPECT_LT(last_kl, 3e-4);
}

TEST_F(LanguageModel, ASizeBudgetCountsTheCopiesOfEachBranch) {
  use(tiny_decoder({.style = Style::merged, .hidden = 256}));
  report_of("--data text.txt --max-size 0.2 --weight-form qdq");
  EXPECT_THAT(std::filesystem::file_size(folder / "out/model.onnx"), AllOf(Gt(140'000), Lt(0.2 * (1U << 20U))));
}

TEST_F(LanguageModel, ClampedIdsAndABuiltInBatchSizeAreNoObstacle) {
  Model model = tiny_decoder();
  {
    Editor editor(model);
    const Node& lookup = *editor.node_named("embed");
    const std::string shape = editor.add_constant(model.graph, "one_row", Tensor::vector<std::int64_t>({1, -1}));
    const std::string clamped =
        editor.compute_before(lookup, {.op_type = "Max", .inputs = {"input_ids", "zero"}}, "clamped");
    editor.set_input(lookup, 1,
                     editor.compute_before(lookup, {.op_type = "Reshape", .inputs = {clamped, shape}}, "row"));
  }
  use(model);
  folder.write("lm/tokenizer.json", R"({"normalizer": {"type": "New"}})");
  EXPECT_THAT(report_of("--target cpu --block-size 64")["float_nodes"], IsEmpty());
  EXPECT_THAT(finished.out, HasSubstr("int8 in blocks of 64"));
  EXPECT_THAT(finished.err, HasSubstr("the tokenizer cannot be read"));
}

TEST_F(LanguageModel, TheBudgetGoesToTheLayerThatMatters) {
  // What the first feed-forward block adds is made tiny, so that its two matrices have no effect.
  Model model = tiny_decoder({.hidden = 256});
  std::vector<float> values = to_floats(initializer(model, "wd0"));
  for (float& value : values) value /= 1000;
  initializer(model, "wd0") = Tensor::of({256, 64}, values);
  use(model);
  std::map<std::string, std::string> types;
  const Json report = report_of("--data text.txt --max-size 0.112");
  for (const Json& matrix : report["matrices"]) types[matrix["nodes"][0]] = matrix["type"];
  EXPECT_THAT((std::array{types["up0"], types["down0"], types["up1"], types["embed"]}),
              ElementsAre("int4", "int4", "int8", "int8"));
}

TEST_F(LanguageModel, MaxKlIsAGate) {
  EXPECT_EQ(report_of("-p int4 --data text.txt --max-kl 1e-5", 3)["model_written"], false);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("--max-kl"), HasSubstr("w8a32")));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
  report_of("-p int4 --data text.txt --max-kl 0.05");
  folder.save("other.onnx", perceptron());
  for (const std::string flag : {"--max-kl 1", "--sequence-length 8"})
    EXPECT_THAT(folder.quantize("-m other.onnx " + flag).err, HasSubstr("is for language models"));
}

TEST_F(LanguageModel, OtherFormatsSeeARealCacheAndARuinNamesABetterOne) {
  for (const Style style : {Style::plain, Style::merged, Style::fused}) {
    use(tiny_decoder({.style = style}));
    EXPECT_LT(kl_of("-p w8a16 --data text.txt"), 0.01);
    EXPECT_THAT(finished.err, Not(HasSubstr("never ran")));
    EXPECT_THAT(report_of("-p w8a16 --data text.txt")["float_nodes"], IsEmpty());
  }
  Model model = tiny_decoder();
  std::vector<float> gains = to_floats(initializer(model, "gain"));
  gains[3] = 300;
  initializer(model, "gain") = Tensor::vector(gains);
  use(model);
  EXPECT_LT(kl_of("--data text.txt"), 0.05);
  EXPECT_THAT(finished.out, HasSubstr("Why: a decoder multiplies one token at a time"));
  EXPECT_GT(kl_of("-p int8 --no-rescue --data text.txt"), 0.2);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("KL divergence"), HasSubstr("-p w8a32"), Not(HasSubstr("SQNR"))));
  EXPECT_LT(kl_of("-p int8 --data text.txt"), 0.2);
  EXPECT_THAT(finished.out, HasSubstr("Rescue: KL "));
}

TEST_F(LanguageModel, TheTunerHoldsStaticActivationsToTheDivergence) {
  const double untuned = kl_of("-p int8 --target cpu --no-rescue --data text.txt");
  const Folder::Finished tuned = folder.quantize(fmt::format(
      "tune -m lm -o out --report r.json --sequence-length 64 -p int8 --data text.txt --max-kl {}", untuned / 3));
  ASSERT_EQ(tuned.status, 0) << tuned.err;
  const Json report = read_json(folder / "r.json");
  EXPECT_LT(report["language_model"]["kl"], untuned / 3);
  EXPECT_THAT(tuned.out, HasSubstr(" KL "));
}

TEST_F(LanguageModel, IntegerComputeIsDroppedWhereItHarms) {
  EXPECT_EQ(report_of("-p int4 --data text.txt")["integer_compute"], true);
  // One channel is huge, and no weight reads it. Rounding the input in blocks then erases the channels beside it.
  Model model = tiny_decoder({.width = 32, .layers = 1});
  for (auto& [name, tensor, rest] : model.graph.initializers) {
    if (tensor.type() != ElementType::float32 || tensor.rank() == 0) continue;
    std::vector<float> values = to_floats(tensor);
    if (name == "gain") values[0] = 3000;
    if (name == "wq0" || name == "wk0" || name == "wv0" || name == "wu0")
      std::fill_n(values.begin(), tensor.shape()[1], 0);
    for (std::size_t at = 0; name == "table" && at < values.size(); at += 32) values[at] = 0;
    tensor = Tensor::of(tensor.shape(), values);
  }
  use(model);
  const std::string flags = "-p int4 --data text.txt --no-smooth --rounding nearest";
  const double kept = kl_of(flags + " --integer-compute");
  const Json report = report_of(flags);
  EXPECT_EQ(report["integer_compute"], false);
  EXPECT_EQ(report["rescue"]["steps"][0]["name"], "float_compute");
  EXPECT_LT(report["language_model"]["kl"], kept / 2);
  EXPECT_EQ(find_node(result(), "head").integer("accuracy_level", 4), 0);
  EXPECT_EQ(kl_of(flags + " --no-rescue"), kept);
}

TEST_F(LanguageModel, ExcludedNodesStayFloatAndAreNamed) {
  const Json report = report_of("-p int4 --data text.txt --exclude-nodes head,down*");
  EXPECT_THAT(report["float_nodes"], SizeIs(3));
  EXPECT_EQ(find_node(result(), "head").op_type, "MatMul");
  EXPECT_EQ(find_node(result(), "embed").op_type, "GatherBlockQuantized");
}

TEST_F(LanguageModel, APlanGivesTheSameBytesAgain) {
  for (const std::string flags : {"-p int4", "-p w8a32 --weight-form qdq"}) {
    report_of(flags + " --data text.txt --save-plan p.json");
    const std::string first = folder.read("out/model.onnx");
    report_of("--plan p.json --data text.txt");
    EXPECT_TRUE(folder.read("out/model.onnx") == first) << flags;
  }
  Json plan = read_json(folder / "p.json");
  plan["matrices"][0]["block_size"] = 64;
  folder.write("p.json", plan.dump());
  report_of("--plan p.json --data text.txt", 2);
  EXPECT_THAT(finished.err, HasSubstr("matrix 0"));
}

TEST_F(LanguageModel, ShardsEqualAWholeRun) {
  const std::string start = "-m lm/model.onnx --data text.txt --sequence-length 32 --samples 8 ";
  const std::string whole = start + "-o - --save-calibration all.json";
  for (const int shard : {1, 2})
    ASSERT_EQ(folder.quantize(fmt::format("calibrate {}--shard {}/2 -o {}.json", start, shard, shard)).status, 0);
  EXPECT_TRUE(folder.quantize(start + "-o - --load-calibration 1.json 2.json").out == folder.quantize(whole).out);
}

TEST_F(LanguageModel, TextAsWindowsSavesItGivesTheSameModel) {
  report_of("-p int4 --data text.txt --no-verify");
  const std::string clean = folder.read("out/model.onnx");
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : folder.read("text.txt")) saved += letter == '\n' ? "\r\n\r\n" : std::string(1, letter);
  folder.write("TEXT.TXT", saved);
  report_of("-p int4 --data TEXT.TXT --no-verify");
  EXPECT_TRUE(folder.read("out/model.onnx") == clean);
}

TEST_F(LanguageModel, LittleTextAndAForeignTokenizerAreNamed) {
  folder.write("few.txt", "w1 w2 w3 w4\n");
  EXPECT_EQ(report_of("-p int4 --data few.txt")["checked_on"], "calibration");
  EXPECT_THAT(finished.err, HasSubstr("only 5 tokens"));
  use(tiny_decoder({.vocabulary = 100}));
  report_of("-p int4 --data text.txt", 1);
  EXPECT_THAT(finished.err, HasSubstr("has only 100 tokens"));
}

TEST_F(LanguageModel, PrintCompareAndPreprocessUnderstandTheResult) {
  use(tiny_decoder({.style = Style::fused}));
  report_of("-p int4 --data text.txt");
  EXPECT_THAT(folder.quantize("print out/model.onnx").out, HasSubstr("4 bits, packed in blocks of 32"));
  finished = folder.quantize(
      "compare -m lm/model.onnx --quantized out/model.onnx --data text.txt --samples 4 --report c.json");
  ASSERT_EQ(finished.status, 0) << finished.err;
  const Json weights = read_json(folder / "c.json")["weights"];
  EXPECT_THAT(weights, SizeIs(14));
  for (const Json& weight : weights) EXPECT_THAT(weight["sqnr_db"].get<double>(), AllOf(Gt(12), Lt(30))) << weight;
  ASSERT_EQ(folder.quantize("preprocess -m out/model.onnx -o pre.onnx --no-verify").status, 0);
  EXPECT_LT(weight_bytes(load_model(folder / "pre.onnx").model), weight_bytes(result()) + 100);
}

}  // namespace
}  // namespace onnxquant
