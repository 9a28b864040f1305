// --kv-cache int8.

#include "helpers/language_model.h"

namespace onnxquant {
namespace {

TEST_F(LanguageModel, AnInt8CacheIsCheckedAndTimedAtALongContext) {
  use(with_rotation(tiny_decoder({.style = Style::fused})));
  const Json report = report_of("--data text.txt --kv-cache int8 --save-plan plan.json");
  EXPECT_EQ(report["int8_caches"], 2);
  EXPECT_GT(report["inputs_seen"][0]["greatest"][1], 1000);
  EXPECT_THAT(report["language_model"]["kl"].get<double>(), AllOf(Gt(0), Lt(5e-4)));
  EXPECT_THAT(finished.out, HasSubstr("Time for one token at a context of 2048"));
  const Model model = result();
  for (const ValueInfo& port : {model.graph.inputs.back(), model.graph.outputs.back()})
    EXPECT_EQ(port.type.element, ElementType::int8) << port.name;
  expect_plan_repeats("plan.json");
  EXPECT_EQ(kl_of("--data text.txt --plan plan.json"), report["language_model"]["kl"]);

  const Json outputs = comparison()["outputs"];
  EXPECT_THAT(outputs, SizeIs(5));
  for (const Json& output : outputs) EXPECT_GT(output["sqnr_db"].get<double>(), 28) << output;
}

TEST_F(LanguageModel, ACachesScalesHoldKeysThatTurnOnlyAtLaterPositions) {
  // The first channel of each head is large. Its partner gets those values only after hundreds of positions.
  Model model = with_rotation(tiny_decoder({.style = Style::fused}));
  std::vector<float> values = to_floats(initializer(model, "wk0"));
  for (std::size_t at = 0; at < values.size(); at += 16) values[at] *= 10;
  initializer(model, "wk0") = Tensor::of({64, 32}, values);
  use(model);
  report_of("--data text.txt --kv-cache int8 --no-verify");
  TokenIds tokens;
  for (Random random(3); tokens.size() < 2000;) tokens.push_back(static_cast<std::int64_t>(random.below(180)));
  Model quantized = result();
  const std::vector<float> scales = to_floats(initializer(quantized, "past_key_values.0.key_scales"));
  const std::vector<float> keys = to_floats(run(source, find_decoder(source)->feed(tokens))[1]);
  for (std::size_t at = 0; at < keys.size(); ++at)
    ASSERT_LE(std::abs(keys[at]), 127.5F * scales[(at / (keys.size() / 2) * 16) + (at % 16)]) << at;
}

TEST_F(LanguageModel, AnInt8CacheGoesWithABudgetATunerAndASlidingWindow) {
  use(with_sliding_window(tiny_decoder({.style = Style::fused})));
  const Json report = report_of("--data text.txt --kv-cache int8 --max-size 0.1");
  EXPECT_LE(report["size_bytes"]["after"], 0.1 * (1 << 20));
  EXPECT_LT(report["language_model"]["kl"], 0.01);
  finished = folder.quantize("tune -m lm -o out --data text.txt --kv-cache int8 --max-kl 0.01");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(result().graph.inputs.back().type.element, ElementType::int8);
}

TEST_F(LanguageModel, AnInt8CacheIsRefusedByNameWhereNothingCouldReadIt) {
  report_of("--data text.txt --kv-cache int8", 2);
  EXPECT_THAT(finished.err, HasSubstr("GroupQueryAttention"));
  use(tiny_decoder({.style = Style::fused}));
  report_of("--data text.txt --kv-cache int8 -p int8", 2);
  EXPECT_THAT(finished.err, HasSubstr("--kv-cache needs weights in blocks"));
  folder.save("plain.onnx", perceptron());
  EXPECT_THAT(folder.quantize("-m plain.onnx --kv-cache int8").err, HasSubstr("--kv-cache is for language models"));

  report_of("--data text.txt --kv-cache int8 --save-plan plan.json");
  Json plan = read_json(folder / "plan.json");
  for (const Json& scales : {Json(std::vector(32, 0.0)), Json(std::vector(4, 1.0))}) {
    plan["finish"]["kv_cache"].front() = {{"keys", scales}, {"values", scales}};
    folder.write("plan.json", plan.dump());
    report_of("--plan plan.json --no-verify", 2);
    EXPECT_THAT(finished.err, HasSubstr("a positive scale for each channel"));
  }
}

}  // namespace
}  // namespace onnxquant
