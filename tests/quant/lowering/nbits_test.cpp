#include "quant/lowering/nbits.h"

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"
#include "quant/blocks/round_matrix.h"
#include "quant/blocks/select_matrices.h"
#include "quant/emit/emit.h"

namespace onnxquant {
namespace {

TEST(Nbits, TheRuntimeReadsExactlyWhatWasPacked) {
  for (const std::int64_t inputs : {32, 47, 96, 130}) {
    const Model model =
        parse_model(fmt::format(R"(g (float[3, {}] x, int64[5] ids) => (float[3, 19] y, float[5, {}] rows) {{
        y = Gemm<transB=1, alpha=0.5>(x, w, b)  rows = Gather(w, ids) }})",
                                inputs, inputs),
                    {{"w", {19, inputs}}, {"b", {19}}});
    const Feed feed{{"x", random_tensor({3, inputs}, 5)}, {"ids", Tensor::vector<std::int64_t>({6, -19, 7, 18, -2})}};
    std::vector<WeightMatrix> matrices = find_matrices(GraphIndex(model), all_nodes(model.graph), /*joins_tied=*/true);
    ASSERT_THAT(matrices, SizeIs(1));
    if (inputs % 2 == 0) matrices[0].narrow_scales = ElementType::uint8;
    for (const BlockFormat wanted : {BlockFormat{ElementType::int4, 16},
                                     {ElementType::int4, 32, true},
                                     {ElementType::uint4, 64},
                                     {ElementType::int4, 32, false, 7},
                                     {ElementType::int8, 32, true},
                                     {ElementType::uint8, 128}}) {
      const BlockWeight weight = round_matrix(matrices[0], BlockRecipe{}.format_for(matrices[0], wanted), nullptr, 1);
      Plan plan{.lowerings = {.nbits = true, .integer_compute = false},
                .matrices = {with_readers(matrices[0], weight)}};
      Model restored = model;
      initializer(restored, "w") = transposed(Tensor::of({inputs, 19}, restore_outputs(weight, 0, 19)));
      const Model packed = emit(model, plan, 1).model;
      const std::string what = fmt::format("{} inputs, {}", inputs, to_string(wanted));
      for (const bool fused : {false, true})
        EXPECT_GT(sqnr_db(restored, packed, feed, fused), wanted.bits() == 4 && wanted.wide_outputs == 0 ? 100 : 40)
            << what;
      EXPECT_GT(sqnr_db(model, restored, feed), wanted.bits() == 4 ? 19 : 44) << what;
    }
  }
}

TEST(Nbits, TwoBitsAreReadAsPackedAndKeepTheirErrorBound) {
  for (const std::int64_t inputs : {32, 96, 130}) {
    const Model model = parse_model(
        fmt::format("g (float[3, {}] x) => (float[3, 40] y) {{ y = MatMul(x, w) }}", inputs), {{"w", {inputs, 40}}});
    const WeightMatrix matrix = find_matrices(GraphIndex(model), all_nodes(model.graph), /*joins_tied=*/true).at(0);
    for (const BlockFormat format :
         {BlockFormat{ElementType::int2, 32}, {ElementType::int2, 64, true}, {ElementType::uint2, 128}}) {
      const BlockWeight weight = round_matrix(matrix, format, nullptr, 1);
      Model restored = model;
      initializer(restored, "w") = Tensor::of({inputs, 40}, restore_outputs(weight, 0, 40));
      const Model packed =
          emit(model, {.lowerings = {.nbits = true}, .matrices = {with_readers(matrix, weight)}}, 1).model;
      for (const bool fused : {false, true})
        EXPECT_GT(sqnr_db(restored, packed, random_feed(model), fused), 40) << inputs << ' ' << to_string(format);
      EXPECT_GT(sqnr_db(model, restored, random_feed(model)), 7) << inputs << ' ' << to_string(format);
    }
  }
}

TEST(Nbits, AnyModelsBlocksBecomeTheSameValuesAsWithDequantizeLinear) {
  const Model model =
      parse_model("g (float[2, 70] x) => (float[2, 9] y) { h = MatMul(x, w1)  y = Gemm<transB=1>(h, w2, b) }",
                  {{"w1", {70, 33}}, {"w2", {9, 33}}, {"b", {9}}});
  for (const Precision precision : {Precision::int4, Precision::w8a32, Precision::w4a16}) {
    Options options{
        .precision = precision, .block_size = 32, .equalize = false, .smooth = false, .bias_correction = false};
    const Model standard = quantized(model, options).model;
    options.weight_form = WeightForm::nbits;
    options.integer_compute = false;
    const Model packed = quantized(model, options).model;
    EXPECT_THAT(op_types(packed), AllOf(Contains("MatMulNBits").Times(2), Not(Contains("DequantizeLinear"))));
    EXPECT_GT(sqnr_db(standard, packed, random_feed(model)), precision == Precision::int4 ? 100 : 38);
  }
}

TEST(Nbits, ATableThatIsStoredTwiceIsOneMatrix) {
  Model model = parse_model("g (int64[2] ids) => (float[2, 300] y) { h = Gather(table, ids)  y = MatMul(h, head) }",
                            {{"table", {300, 16}}, {"head", {16, 300}}});
  const auto count = [&] {
    return find_matrices(GraphIndex(model), all_nodes(model.graph), /*joins_tied=*/true).size();
  };
  std::vector<float> values = to_floats(transposed(initializer(model, "table")));
  initializer(model, "head") = Tensor::of({16, 300}, values);
  EXPECT_EQ(count(), 1);
  values.back() += 1;
  initializer(model, "head") = Tensor::of({16, 300}, values);
  EXPECT_EQ(count(), 2);
}

}  // namespace
}  // namespace onnxquant
