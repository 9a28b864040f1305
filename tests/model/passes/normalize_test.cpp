#include <fmt/format.h>

#include <set>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/passes/override_inputs.h"
#include "model/passes/passes.h"
#include "model/passes/prepare.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

Model checked_normal_form(const Model& raw) {
  Model model = raw;
  normalize(model);
  EXPECT_EQ(full_check(model), "");
  for (std::uint64_t seed = 0; seed < 4; ++seed) EXPECT_GT(sqnr_db(raw, model, random_feed(model, seed)), 120);
  return model;
}

TEST(InlineFunctions, InlinesNestedCallsWithGivenAndDefaultAttributes) {
  const Model model = checked_normal_form(parse_raw_model(R"(<ir_version: 9, opset_import: ["": 17, "local": 1]>
      g (float[8] x) => (float[8] y, float[8] z) { y = local.Outer<k = 0.3>(x)  z = local.Inner(x) }
      <domain: "local", opset_import: ["": 17, "local": 1]>
      Outer <k> (a) => (b) { t = local.Inner<slope: float = @k>(a)  b = local.Inner(t) }
      <domain: "local", opset_import: ["": 17]>
      Inner <slope: float = 0.7> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) })"));
  std::vector<float> slopes;
  for (const Node& node : model.graph.nodes) slopes.push_back(node.real("alpha", 0));
  EXPECT_THAT(slopes, ElementsAre(0.3F, 0.7F, 0.7F));
  EXPECT_THAT(model.functions, IsEmpty());
}

TEST(NormalizeNames, MakesNamesUniqueAcrossBranches) {
  const Model model = checked_normal_form(parse_raw_model(R"(<ir_version: 8, opset_import: ["": 17]>
      g (float[4] x, bool c) => (float[4] y) {
        y = If<then_branch = a () => (float[4] o) { [n] t = Neg(x)  o = Exp(t) },
               else_branch = b () => (float[4] o) { [n] t = Abs(x)  o = Sin(t) }>(c) })"));
  std::set<std::string> tensors;
  std::set<std::string> nodes;
  for (const Node* node : all_nodes(model.graph)) {
    tensors.insert(node->output(0));
    nodes.insert(node->name);
  }
  EXPECT_THAT(tensors, SizeIs(5));
  EXPECT_THAT(nodes, AllOf(SizeIs(5), Not(Contains(""))));
}

TEST(NormalizeNames, TakesInitializersOutOfTheInputs) {
  const Model model = checked_normal_form(parse_raw_model(R"(<ir_version: 3, opset_import: ["": 8]>
      g (float[2] x, float[2] w = {1.0, 2.0}) => (float[2] y) { y = Mul(x, w) })"));
  EXPECT_THAT(model.graph.inputs, SizeIs(1));
}

TEST(SortNodes, PutsProducersFirstAndRefusesACycle) {
  EXPECT_THAT(op_types(parse_model("g (float[2] x) => (float[2] y) { y = Neg(h)  h = Abs(x) }")),
              ElementsAre("Abs", "Neg"));
  EXPECT_THAT(error_of([] { parse_model("g (float[2] x) => (float[2] y) { y = Add(x, h)  h = Abs(y) }"); }),
              fails_with("cycle"));
}

TEST(LiftConstants, MakesInitializers) {
  Model model =
      parse_model("g (float[2] x) => (float[2] y) { k = Constant<value_floats = [2.0, 3.0]>()  y = Mul(x, k) }");
  EXPECT_THAT(op_types(model), ElementsAre("Mul"));
  EXPECT_EQ(initializer(model, "k"), Tensor::vector<float>({2, 3}));
}

TEST(WidenFloat16, ComputesInFloat32BetweenTheSameTypes) {
  Model model =
      parse_model("g (float16[2,4] x) => (float16[2,4] y) { m = MatMul(x, w)  y = Relu(m) }", {{"w", {4, 4}}});
  initializer(model, "w") = convert(initializer(model, "w"), ElementType::float16);
  Model wide = model;
  widen_weights(wide, ElementType::float16);
  EXPECT_EQ(full_check(wide), "");
  EXPECT_THAT(op_types(wide), ElementsAre("Cast", "MatMul", "Relu", "Cast"));
  EXPECT_GT(sqnr_db(model, wide, random_feed(model)), 55);
}

struct OldForm {
  std::int64_t opset;
  const char* output;
  const char* body;
};

TEST(RaiseOpset, EveryOldFormComputesTheSame) {
  const std::vector<OldForm> forms{
      {7, "?,?,?,?", R"({ y = Upsample<mode="linear", scales=[1.0,1.0,2.0,1.5]>(x) })"},
      {9, "?,?,?,?", R"(<float[4] s = {1,1,2,3}> { y = Upsample<mode="linear">(x, s) })"},
      {9, "?,?,?,?", R"(<float[4] s = {1,1,1.5,2.5}> { y = Upsample(x, s) })"},
      {10, "?,?,?,?", R"(<float[4] s = {1,1,0.6,0.5}> { y = Resize(x, s) })"},
      {10, "?,?,?,?", R"(<float[4] s = {1,1,0.5,0.7}> { y = Resize<mode="linear">(x, s) })"},
      {11, "?,?,?,?",
       R"(<float[0] r = {}, float[4] s = {1,1,2,2}> { y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, r, s) })"},
      {9, "?,?,?,?", "{ y = Slice<starts=[1,0], ends=[9,-1], axes=[2,3]>(x) }"},
      {9, "?,?,?,?", "{ y, i = TopK<k=2>(x) }"},
      {9, "?,?,?,?", "{ y = Clip<min=-0.2>(x) }"},
      {9, "?,?,?,?", "{ y = Pad<pads=[0,0,1,0,0,0,0,2], value=0.5>(x) }"},
      {9, "?,?,?,?", "{ y = Dropout<ratio=0.3>(x) }"},
      {11, "?,?,?,?", "{ y = Softmax(x) }"},
      {11, "?,?,?,?", "{ y = LogSoftmax<axis=2>(x) }"},
      {11, "?,?,?,?", "{ y = Hardmax<axis=3>(x) }"},
      {11, "?,?,?", "{ u = Unsqueeze<axes=[0]>(x)  s = Squeeze<axes=[0]>(u)  y = ReduceSum<axes=[1], keepdims=0>(s) }"},
      {11, "?,?,?,?", "{ a, y = Split<axis=2, split=[1,3]>(x) }"},
      {13, "?,?,?,?", "{ a, y = Split<axis=3>(x) }"},
      {13, "?,?,?,?", "{ a = ReduceMean<axes=[2]>(x)  b = ReduceMax<axes=[-1]>(a)  y = ReduceL2(b) }"},
      {16, "?,?,?,?", "{ t = Transpose<perm=[0,2,3,1]>(x)  y = GridSample(x, t) }"},
      {10, "?,?,?,?",
       "<float[1,4] r = {0,1,3,4}, int64[1] i = {0}> { y = RoiAlign<output_height=2, output_width=2>(x, r, i) }"},
  };
  for (const auto& [opset, output, body] : forms) {
    const Model model = parse_model(fmt::format("g (float[1,2,4,6] x) => (float[{}] y) {}", output, body), {}, opset);
    for (const std::int64_t version : {13, 19, 21}) {
      Model raised = model;
      raise_opset(raised, version);
      EXPECT_EQ(full_check(raised), "") << body;
      EXPECT_GT(sqnr_db(model, raised, random_feed(model)), 120) << body << " in opset " << version;
    }
  }
}

TEST(OverrideInputs, FixesInputsAndInfersOutputs) {
  Model model = residual_net();
  override_inputs(model, {{"x=1x3x20x16"}, 5});
  EXPECT_EQ(to_string(*model.graph.inputs[0].type.shape), "(5, 3, 20, 16)");
  EXPECT_EQ(to_string(*model.graph.outputs[0].type.shape), "(5, 10)");
}

TEST(OverrideInputs, RejectsAWrongNameRankOrCount) {
  const auto error = [](const std::vector<std::string>& shapes) {
    Model model = residual_net();
    return error_of([&] { override_inputs(model, {shapes}); });
  };
  EXPECT_THAT(error({"z=1x3x8x8"}), rejects_with("no input 'z'"));
  EXPECT_THAT(error({"3x8x8"}), rejects_with("3 dimensions"));
  EXPECT_THAT(error({"1x3x8x8", "1x3x8x8"}), rejects_with("2 shapes for 1 input"));
}

}  // namespace
}  // namespace onnxquant
