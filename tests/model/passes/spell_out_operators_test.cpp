#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/passes/prepare.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

Model prepared_as(const Model& model, Edition edition = Edition::latest) {
  Log log;
  return prepare(model, {.edition = edition}, run_constants, log);
}

TEST(SpellOutOperators, RetiredOnesBecomeStandardOnes) {
  for (const std::string node : {"ImageScaler<scale=0.5, bias=[0.1,-0.2,0.3]>(x)", "Affine<alpha=2.0, beta=-1.0>(x)",
                                 "Crop<border=[1,2,0,1]>(x)", "Crop<border=[1,2,0,0], scale=[3,4]>(x)",
                                 "ScaledTanh<alpha=2.0, beta=0.5>(x)", "ParametricSoftplus<alpha=2.0, beta=0.5>(x)"}) {
    const Model model = parse_model("g (float[1,3,6,6] x) => (float[1,3,h,w] y) { y = " + node + " }", {}, 7);
    const Model result = prepared_as(model);
    EXPECT_EQ(full_check(result), "") << node;
    EXPECT_GT(sqnr_db(model, result, random_feed(model)), 100) << node;
  }
}

TEST(SpellOutOperators, FusedLayersKeepTheirNamesAndTheirValues) {
  for (const std::string nodes :
       {R"(y = com.microsoft.FusedConv<activation="Relu">(x, k, b))",
        R"(y = com.microsoft.FusedConv<activation="Clip", activation_params=[0.0,0.5]>(x, k, b, x))",
        R"(y = com.microsoft.FusedConv<activation="HardSigmoid", activation_params=[0.3,0.4]>(x, k))",
        R"(y = com.microsoft.FusedGemm<activation="LeakyRelu", activation_alpha=0.2, transB=1>(v, w, b))",
        "y = com.microsoft.FusedMatMul<alpha=0.5, transB=1>(v, w)"}) {
    const std::string output = nodes.find("Conv") == std::string::npos ? "float[2,4]" : "float[1,4,3,3]";
    const Model model =
        parse_model(fmt::format("g (float[1,4,3,3] x, float[2,4] v) => ({} y) {{ [layer] {} }}", output, nodes),
                    {{"k", {4, 4, 1, 1}}, {"b", {4}}, {"w", {4, 4}}});
    const Model result = prepared_as(model);
    EXPECT_THAT(find_node(result, "layer").op_type, testing::AnyOf("Conv", "Gemm", "MatMul"));
    EXPECT_GT(sqnr_db(model, result, random_feed(model)), 100) << nodes;
    // Plans that were stored before name the fused node and its tensors.
    EXPECT_EQ(op_types(prepared_as(model, Edition::more_weights)), op_types(model));
  }
}

}  // namespace
}  // namespace onnxquant
