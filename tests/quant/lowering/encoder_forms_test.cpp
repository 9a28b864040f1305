#include <fmt/format.h>

#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/passes/passes.h"
#include "model/passes/prepare.h"
#include "model/tensor/convert.h"
#include "quant/lowering/lowering.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

Model exported_encoder(const std::string& name) {
  return normalized(load_model(project_file(fmt::format("tests/fixtures/{}.onnx", name))).model);
}

// Attention of 2 heads over `keys`, whose scores `s` become `t` by the nodes in `masking`.
Model spelled_attention(const std::string& keys, const std::string& masking) {
  return parse_model(fmt::format(R"(g (float[2,3,8] q, float[{0},5,8] k, float[{0},5,8] v, float[2,1,1,5] mask) => (y)
      <int64[4] split = {{0, 0, 2, 4}}, int64[3] join = {{0, 0, 8}}, float root = {{2}}, float half = {{0.5}}> {{
      q1 = Mul(half, q)  q2 = Reshape(q1, split)  q3 = Transpose<perm=[0,2,1,3]>(q2)
      k1 = Reshape(k, split)  k2 = Transpose<perm=[0,2,1,3]>(k1)  k3 = Transpose<perm=[0,1,3,2]>(k2)
      v1 = Reshape(v, split)  v2 = Transpose<perm=[0,2,1,3]>(v1)
      r = MatMul(q3, k3)  s = Div(r, root)  {1}  p = Softmax(t)
      o = MatMul(p, v2)  o1 = Transpose<perm=[0,2,1,3]>(o)  y = Reshape(o1, join) }})",
                                 keys, masking),
                     {{"positions", {2, 3, 5}}});
}

Model with_fused_attention(const Model& source) {
  Log unheard;
  Model model = prepare(source, {}, run_constants, unheard);
  Editor editor(model);
  fuse_attention(editor);
  drop_dead_nodes(model);
  return model;
}

TEST(EncoderForms, FusedAttentionComputesTheSameWithAnyMask) {
  for (const char* masking : {"t = Identity(s)", "t = Add(mask, s)", "u = Add(s, positions)  t = Add(u, mask)"}) {
    const Model source = spelled_attention("2", masking);
    const Model fused = with_fused_attention(source);
    EXPECT_THAT(op_types(fused), AllOf(Contains("MultiHeadAttention"), Not(Contains("Softmax")))) << masking;
    Feed feed = random_feed(source);
    for (const float hidden : {0.0F, -2.0F, std::numeric_limits<float>::lowest()}) {
      feed["mask"] = Tensor::of<float>({2, 1, 1, 5}, {0, 0, 0, 0, 0, 0, 0, 0, hidden, hidden});
      EXPECT_GT(sqnr_db(source, fused, feed, /*fused=*/true), 90) << masking << hidden;
    }
  }
}

TEST(EncoderForms, PaddedTextsGetTheSameAnswers) {
  for (const char* name : {"bert_traced", "bert_dynamo"}) {
    const Model source = exported_encoder(name);
    const Model fused = with_fused_attention(source);
    EXPECT_THAT(op_types(fused), Not(Contains("Softmax"))) << name;
    const Feed feed{{"input_ids", Tensor::of<std::int64_t>({3, 3}, {5, 6, 7, 8, 9, 0, 0, 0, 0})},
                    {"token_type_ids", Tensor::of({3, 3}, std::vector<std::int64_t>(9))},
                    {"attention_mask", Tensor::of<std::int64_t>({3, 3}, {1, 1, 1, 1, 1, 0, 0, 0, 0})}};
    EXPECT_GT(sqnr_db(source, fused, feed, /*fused=*/true), 90) << name;
  }
}

TEST(EncoderForms, OtherAttentionStaysSpelledOut) {
  for (const Model& source : {spelled_attention("1", "t = Identity(s)"), spelled_attention("2", "t = Tanh(s)"),
                              spelled_attention("2", "u = Add(s, mask)  t = Mul(u, half)")})
    EXPECT_THAT(op_types(with_fused_attention(source)), Contains("Softmax"));
}

TEST(EncoderForms, TheRuntimeRunsOnlyItsFastKernels) {
  for (const char* name : {"bert_traced", "bert_dynamo", "vit_traced", "vit_dynamo"}) {
    const Model result = close_after(exported_encoder(name), {.target = Target::cpu, .float_where_faster = false}, 24);
    EXPECT_THAT(executed_op_types(result),
                AllOf(Contains("MultiHeadAttention"), Contains("Gelu"), Contains("MatMulIntegerToFloat"),
                      Not(Contains("SkipLayerNormalization")), Not(Contains("Softmax"))))
        << name;
    for (const Node* node : all_nodes(result.graph)) {
      if (node->op_type == "MatMulIntegerToFloat") {
        EXPECT_NE(node->input(6), "") << node->name;
      }
    }
  }
}

TEST(EncoderForms, PortableAvoidsTheSlowNormWithStandardOperators) {
  const Model result =
      close_after(exported_encoder("bert_traced"), {.target = Target::portable, .float_where_faster = false}, 24);
  EXPECT_TRUE(std::ranges::all_of(all_nodes(result.graph), &Node::is_standard));
  EXPECT_THAT(executed_op_types(result), Not(Contains("SkipLayerNormalization")));
}

TEST(EncoderForms, TheTunerReadsABaselineWithBiasesInItsKernels) {
  const Folder folder;
  folder.save("m.onnx", parse_model("g (float[1,8,64] x) => (float[1,8,64] y) { m = MatMul(x, w)  y = Add(m, b) }",
                                    {{"w", {64, 64}}, {"b", {64}}}));
  folder.save_npz("d.npz", {{"x", random_tensor({24, 1, 8, 64}, 1)}});
  ASSERT_EQ(folder.quantize("-m m.onnx -o b.onnx --data d.npz --target cpu --no-float-where-faster").status, 0);
  // The baseline is then the same placement as the untuned one, in which all is quantized.
  EXPECT_THAT(folder.quantize("tune -m m.onnx --data d.npz --baseline b.onnx").out,
              testing::ContainsRegex("baseline[a-z, ]* 1 quantized"));
}

TEST(EncoderForms, NoRangeIsSpentWhereAGeluIsFlat) {
  Model model = parse_model(R"(g (float[1,8,20] x) => (float[1,8,16] y) <float root = {1.41421356}, float one = {1},
      float half = {0.5}> { c = Conv(x, w, bias)  d = Div(c, root)  e = Erf(d)  s = Add(e, one)  m = Mul(c, s)
      g = Mul(m, half)  y = Conv(g, v) })",
                            {{"w", {8, 8, 3}}, {"bias", {8}}, {"v", {8, 8, 3}}});
  initializer(model, "bias") = Tensor::vector<float>({-300, 0, 0, 0, 0, 0, 0, 0});
  const Model result = close_after(model, {.precision = Precision::int8, .rescue = false}, 28);
  EXPECT_THAT(executed_op_types(result), Not(Contains("QLinearMul")));
}

TEST(EncoderForms, AHeavyConvAfterAFloatActivationIsSmoothed) {
  Model model = parse_model(R"(g (float[1,8,40] x) => (float[1,192,38] y) {
      t = Tanh(x)  e = Add(t, offsets)  g = Softsign(e)  h = Div(g, quiet)  y = Conv(h, w) })",
                            {{"offsets", {8, 1}}, {"quiet", {8, 1}}, {"w", {192, 8, 3}}});
  initializer(model, "quiet") = Tensor::of<float>({8, 1}, {0.02F, 1, 1, 1, 1, 1, 1, 1});
  std::vector<float> weights = to_floats(initializer(model, "w"));
  for (std::size_t at = 0; at < weights.size(); ++at) weights[at] *= at % 24 < 3 ? 0.02F : 1;
  initializer(model, "w") = Tensor::of({192, 8, 3}, weights);
  const Quantized result = quantized(model, {.target = Target::cpu, .float_where_faster = false, .equalize = false});
  EXPECT_FALSE(result.rescue);
  EXPECT_GT(sqnr_db(model, result.model, random_feed(model)), 33);
}

TEST(EncoderForms, FloatActivationsGetTheFusedOperatorsToo) {
  const Model result =
      quantized(exported_encoder("bert_traced"), {.target = Target::cpu, .precision = Precision::w8a32}).model;
  EXPECT_THAT(op_types(result), AllOf(Contains("MultiHeadAttention"), Contains("Gelu")));
}

}  // namespace

}  // namespace onnxquant
