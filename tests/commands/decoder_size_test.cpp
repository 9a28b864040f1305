// How a decoder is made small: narrow scales, and the size budget.

#include "helpers/language_model.h"

namespace onnxquant {
namespace {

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

TEST_F(LanguageModel, ABudgetStoresCodedScalesAndGivesFrequentTokensEightBits) {
  use(tiny_decoder({.style = Style::fused, .width = 256, .hidden = 256, .vocabulary = 4096}));
  const Json plain = report_of("-p int4 --data text.txt");
  const double bytes = 1.15 * plain["size_bytes"]["after"].get<double>();
  const Json report = report_of(fmt::format("--data text.txt --save-plan plan.json --max-size {}", bytes / (1 << 20)));
  EXPECT_LE(report["size_bytes"]["after"], bytes);
  EXPECT_LT(report["language_model"]["kl"], 0.8 * plain["language_model"]["kl"].get<double>());
  EXPECT_EQ(report["matrices"][0]["wide_outputs"], 256);
  Model model = result();
  EXPECT_EQ(initializer(model, "wu0_codes").type(), ElementType::uint8);
  for (const bool fused : {false, true})
    EXPECT_GT(sqnr_db(source, model, find_decoder(source)->feed(TokenIds{181, 3, 255, 256, 4095}), fused), 10);
  EXPECT_THAT(executed_op_types(model), Not(Contains("Identity")));
  expect_plan_repeats("plan.json");

  const Json weights = comparison()["weights"];
  EXPECT_THAT(weights, SizeIs(14));
  for (const Json& weight : weights) EXPECT_GT(weight["sqnr_db"].get<double>(), 12) << weight;
}

TEST_F(LanguageModel, ABudgetTakesTwoBitsOnlyWhereFourDoNotFit) {
  for (const Style style : {Style::fused, Style::merged}) {
    use(tiny_decoder({.style = style, .width = 256, .hidden = 1024}));
    const auto narrowest = [&](double mib) {
      const Json report = report_of(fmt::format("--data text.txt --max-kl 9 --max-size {}", mib));
      EXPECT_LE(report["size_bytes"]["after"], mib * (1 << 20));
      EXPECT_NEAR(report["language_model"]["kl"], plain_kl(source, result()), 0.4 * plain_kl(source, result()));
      std::set<std::string> types;
      for (const Json& matrix : report["matrices"]) types.insert(matrix["type"]);
      return *types.begin();
    };
    EXPECT_EQ(narrowest(0.75), "int4");
    EXPECT_EQ(narrowest(0.55), "int2");
  }
}

TEST_F(LanguageModel, ABudgetChoosesTheWidthOfExpertsToo) {
  use(tiny_decoder({.style = Style::fused, .experts = 16}));
  double last_kl = 9;
  for (const auto& [mib, bits] : {std::pair{0.34, 2}, {0.5, 4}, {0.8, 8}}) {
    const Json report = report_of(fmt::format("--data text.txt --max-kl 9 --max-size {}", mib));
    EXPECT_LE(report["size_bytes"]["after"], mib * (1 << 20));
    EXPECT_EQ(find_node(result(), "experts1").integer("expert_weight_bits", 0), bits);
    EXPECT_LT(report["language_model"]["kl"], last_kl);
    last_kl = report["language_model"]["kl"];
  }
}

TEST_F(LanguageModel, TheTunerWidensExpertsAlsoIfNothingElseIsQuantized) {
  use(tiny_decoder({.style = Style::fused, .experts = 16}));
  finished = folder.quantize("tune -m lm -o out --data text.txt --sequence-length 64 --op-types MoE --max-kl 0.003");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(find_node(result(), "experts0").integer("expert_weight_bits", 0), 8);
  use(tiny_decoder());
  EXPECT_EQ(folder.quantize("tune -m lm -o out --data text.txt --op-types Conv").status, 0);
}

TEST_F(LanguageModel, ABudgetStoresTablesOfRotationsAsFloat16) {
  use(with_rotation(tiny_decoder({.style = Style::fused})));
  const double reported = kl_of("--data text.txt --max-size 1");
  Model model = result();
  EXPECT_EQ(initializer(model, "cosines_float16").type(), ElementType::float16);
  EXPECT_LT(reported, 3e-4);
}

}  // namespace
}  // namespace onnxquant
