#include <algorithm>

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/index.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using enum ElementType;

const Options fp16{.precision = Precision::fp16};

// Returns the type that the converted model declares, which ONNX's checker has verified against its nodes.
ElementType type_of(const Model& model, const std::string& tensor) { return GraphIndex(model).type(tensor).element; }

Model converted(const Model& source, const Options& options = fp16, std::vector<Feed> feeds = {}) {
  Model model = quantized(source, options, std::move(feeds)).model;
  const GraphIndex index(model);
  for (const Node* node : all_nodes(model.graph))
    EXPECT_FALSE(node->is("Cast") && index.producer(node->input(0), "Cast")) << node->name;
  return model;
}

TEST(Float16, CastsOnlyAtTheInputsAndOutputs) {
  const Model model = converted(residual_net());
  EXPECT_THAT(op_types(model), Contains("Cast").Times(2));
  for (const Initializer& stored : model.graph.initializers) EXPECT_EQ(stored.tensor.type(), float16);
  EXPECT_GT(sqnr_db(residual_net(), model, random_feed(model), /*fused=*/true), 55);
}

TEST(Float16, ChangesTheInputsAndOutputsWhenAsked) {
  const Model model = converted(residual_net(), {.precision = Precision::fp16, .keep_io_types = false});
  EXPECT_THAT(op_types(model), Not(Contains("Cast")));
  EXPECT_EQ(model.graph.inputs[0].type.element, float16);
  EXPECT_EQ(model.graph.outputs[0].type.element, float16);
}

TEST(Float16, KeepsTheSquaresOfAMagnitudeInFloat32) {
  const Model source = parse_model(R"(g (float[4,16] x) => (float[4,16] y) {
      h = MatMul(x, w)  squares = Mul(h, h)  mean = ReduceMean<axes=[1]>(squares)  root = Sqrt(mean)  y = Add(h, root) })",
                                   {{"w", {16, 16}}});
  EXPECT_EQ(type_of(converted(source), "squares"), float32);
  EXPECT_EQ(type_of(converted(source), "h"), float16);
}

TEST(Float16, KeepsInFloat32WhatWouldOverflow) {
  const Model source = parse_model(R"(g (float[4,16] x) => (float[4,16] y) {
      h = MatMul(x, w)  squares = Mul(h, h)  mean = ReduceMean<axes=[1]>(squares)  flat = Tanh(mean)  n = Add(h, flat)  y = MatMul(n, w) })",
                                   {{"w", {16, 16}}});
  EXPECT_EQ(type_of(converted(source), "squares"), float16);
  const Model model = converted(source, fp16, {{{"x", random_tensor({4, 16}, 0, -900, 900)}}});
  EXPECT_EQ(type_of(model, "h"), float16);
  EXPECT_EQ(type_of(model, "squares"), float32);
  EXPECT_EQ(type_of(model, "mean"), float32);
  EXPECT_EQ(type_of(model, "n"), float16);
}

TEST(Float16, KeepsSquaresThatAreDividedByAndSumsOverAnOpenLength) {
  const Model model = converted(parse_model(R"(g (float[1,time,16] x) => (float[1,16] y) <int64[1] axis = {1}> {
      h = MatMul(x, w)  squares = Mul(h, h)  mean = ReduceMean<axes=[2]>(squares)  root = Sqrt(mean)  n = Div(h, root)
      g = MatMul(n, w)  total = ReduceSum<keepdims=0>(g, axis)  size = Shape<start=1, end=2>(x)  count = Cast<to=1>(size)
      pooled = Div(total, count)  y = MatMul(pooled, w) })",
                                            {{"w", {16, 16}}}));
  EXPECT_EQ(type_of(model, "h"), float16);
  EXPECT_EQ(type_of(model, "squares"), float32);
  EXPECT_EQ(type_of(model, "g"), float16);
  EXPECT_EQ(type_of(model, "total"), float32);
}

TEST(Float16, KeepsAnEpsilonThatTheSamplesDidNotNeed) {
  const Model source = parse_model(R"(g (float[4,16] x) => (float[4,16] y) <float eps = {1e-12}> {
      h = MatMul(x, w)  squares = Mul(h, h)  sum = ReduceMean<axes=[1]>(squares)  e = Add(sum, eps)  root = Sqrt(e)  y = Div(h, root) })",
                                   {{"w", {16, 16}}});
  const Model model = converted(source);
  EXPECT_EQ(type_of(model, "e"), float32);
  EXPECT_EQ(type_of(model, "root"), float32);
  EXPECT_THAT(to_floats(run(model, {{"x", random_tensor({4, 16}, 0, 0, 0)}}).at(0)), Each(0));
}

TEST(Float16, KeepsAMaskThatTheSamplesDidNotUse) {
  const Model source =
      parse_model(R"(g (float[2,8] x, int64[2,8] mask) => (float[2,8] y) <float one = {1.0}, float lowest = {-3.4e38}> {
      keep = Cast<to=1>(mask)  drop = Sub(one, keep)  penalty = Mul(drop, lowest)  s = MatMul(x, w)  masked = Add(s, penalty)  y = Softmax(masked) })",
                  {{"w", {8, 8}}});
  const auto with_mask = [](std::int64_t value) {
    return Feed{{"x", random_tensor({2, 8}, 0)}, {"mask", Tensor::of({2, 8}, std::vector(16, value))}};
  };
  const Model model = converted(source, fp16, {with_mask(1)});
  EXPECT_EQ(type_of(model, "masked"), float32);
  EXPECT_GT(sqnr_db(source, model, with_mask(0)), 55);
}

TEST(Float16, RespectsFloatOnlyInputsAndExistingCasts) {
  const Model source =
      parse_model(R"(g (uint8[1,2,4,4] pixels) => (float[1,2,8,8] y, int32[1,2,8,8] whole) <float[4] zoom = {1,1,2,2}> {
      [widen] x = Cast<to=1>(pixels)  c = Conv(x, w)  y = Resize(c, , zoom)  h = Cast<to=10>(y)  f = Cast<to=1>(h)  whole = Cast<to=6>(f) })",
                  {{"w", {2, 2, 1, 1}}});
  const Model model = converted(source);
  EXPECT_EQ(find_node(model, "widen").integer("to", 0), static_cast<std::int64_t>(float16));
  EXPECT_EQ(type_of(model, "zoom"), float32);
}

TEST(Float16, AFloat16SourceComesOutWithoutCasts) {
  const Model source = quantized(residual_net(), {.precision = Precision::fp16, .keep_io_types = false}).model;
  EXPECT_THAT(op_types(converted(source)), Not(Contains("Cast")));
}

TEST(Float16, AnExcludedNodeKeepsItsOwnCopyOfASharedWeight) {
  const Model source = parse_model(
      "g (float[4,16] x) => (float[4,16] y) { [a] h = MatMul(x, w)  [b] y = MatMul(h, w) }", {{"w", {16, 16}}});
  const Model model = converted(source, {.precision = Precision::fp16, .exclude_nodes = {"b"}});
  EXPECT_EQ(type_of(model, find_node(model, "a").input(1)), float16);
  EXPECT_EQ(type_of(model, find_node(model, "b").input(1)), float32);
}

TEST(Float16, StorageHalvesOnlyTheConstantsThatFit) {
  Model source = perceptron();
  initializer(source, "w2") = random_tensor({32, 4}, 0, -1e6, 1e6);
  const Quantized outcome = quantized(source, {.precision = Precision::fp16, .fp16_form = Fp16Form::storage});
  EXPECT_EQ(outcome.result.samples, 0U);
  EXPECT_THAT(op_types(outcome.model), ElementsAre("Cast", "Cast", "Gemm", "Relu", "Gemm"));
  EXPECT_EQ(type_of(outcome.model, "w1_float16"), float16);
  EXPECT_EQ(type_of(outcome.model, "w2"), float32);
  EXPECT_GT(sqnr_db(source, outcome.model, random_feed(source)), 60);
}

}  // namespace
}  // namespace onnxquant
