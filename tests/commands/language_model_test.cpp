// The main job on decoders, as users run it.

#include "helpers/language_model.h"

namespace onnxquant {
namespace {

TEST_F(LanguageModel, ASlidingWindowsCacheIsReadPastItsEnd) {
  use(with_sliding_window(tiny_decoder({.style = Style::fused})));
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
  expect_plan_repeats("plan.json");

  EXPECT_LT(kl_of("--data text.txt"), report["language_model"]["kl"].get<double>());
}

TEST_F(LanguageModel, RescueKeepsEightBitErrorsFromMisroutingTokens) {
  Model model = tiny_decoder({.style = Style::fused, .experts = 16});
  // Experts that count for much make each wrong choice costly.
  for (const char* name : {"wd0", "wd1"}) {
    std::vector<float> values = to_floats(initializer(model, name));
    for (float& value : values) value *= 8;
    initializer(model, name) = Tensor::of(initializer(model, name).shape(), values);
  }
  use(model);
  const double plain = kl_of("--data text.txt --no-rescue");
  const Json report = report_of("--data text.txt --save-plan plan.json");
  EXPECT_THAT(finished.out, HasSubstr("float16 before routers"));
  EXPECT_LT(report["language_model"]["kl"], 0.67 * plain);
  EXPECT_EQ(find_node(result(), "query0").op_type, "MatMul");
  EXPECT_EQ(find_node(result(), "head").op_type, "MatMulNBits");
  EXPECT_LT(weight_bytes(result()), weight_bytes(source) / 3);
  expect_plan_repeats("plan.json");
}

TEST_F(LanguageModel, DynamicRangesAreSmoothedByTheText) {
  const std::string flags = "-p dynamic --target web --data text.txt --no-rescue ";
  const double plain = kl_of(flags + "--no-smooth");
  EXPECT_LT(kl_of(flags), 0.8 * plain);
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

TEST_F(LanguageModel, WinmlsSpellingOfFloat16WithFourBitsWritesMatMulNBits) {
  finished = folder.quantize("-m lm/model.onnx -o half.onnx -p int4 -p fp16 --no-verify");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(op_types(load_model(folder / "half.onnx").model),
              AllOf(Contains("MatMulNBits"), Not(Contains("DequantizeLinear"))));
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
  const Json weights = comparison()["weights"];
  EXPECT_THAT(weights, SizeIs(14));
  for (const Json& weight : weights) EXPECT_THAT(weight["sqnr_db"].get<double>(), AllOf(Gt(12), Lt(30))) << weight;
  ASSERT_EQ(folder.quantize("preprocess -m out/model.onnx -o pre.onnx --no-verify").status, 0);
  EXPECT_LT(weight_bytes(load_model(folder / "pre.onnx").model), weight_bytes(result()) + 100);
}

}  // namespace
}  // namespace onnxquant
