// Decoders as they are exported for GPUs, and as a part of a vision-language model.

#include "helpers/language_model.h"
#include "model/graph/editor.h"

namespace onnxquant {
namespace {

// Gives each attention norms of its queries and keys, inside the node or before it.
Model with_head_norms(Model model, bool are_inside) {
  Editor editor(model);
  const auto constant = [&](Tensor value) { return editor.add_constant(model.graph, "norm", std::move(value)); };
  for (const Node* node : all_nodes(model.graph)) {
    if (node->op_type != "GroupQueryAttention") continue;
    Node changed = *node;
    for (const std::size_t at : {0U, 1U}) {
      const std::string weights = constant(random_tensor({16}, at, 0.5, 2));
      const auto apply = [&](const char* op_type, const std::string& operand) {
        Node step{.op_type = op_type, .inputs = {changed.input(at), operand}};
        if (operand == weights) step.set("epsilon", 1e-6F);
        changed.set_input(at, editor.compute_before(*node, std::move(step), "step"));
      };
      if (are_inside) {
        changed.set_input(14 + at, weights);
        continue;
      }
      apply("Reshape", constant(Tensor::vector(Shape{0, 0, 2, 16})));
      apply("SimplifiedLayerNormalization", weights);
      apply("Reshape", constant(Tensor::vector(Shape{0, 0, 32})));
    }
    editor.replace(*node, std::move(changed));
  }
  return model;
}

TEST_F(LanguageModel, NormsInsideTheAttentionRunOnTheCpuAndStayInTheResult) {
  const Model plain = with_rotation(tiny_decoder({.style = Style::fused}));
  const Model inside = with_head_norms(plain, true);
  const Feed feed = find_decoder(plain)->feed(TokenIds{181, 3, 5, 8});
  EXPECT_GT(sqnr_db(with_head_norms(plain, false), inside, feed), 100);
  EXPECT_LT(sqnr_db(plain, inside, feed), 20);

  use(in_type(inside, ElementType::float16));
  EXPECT_LT(kl_of("-p int4 --data text.txt"), 0.015);
  const Model model = result();
  EXPECT_THAT(std::ranges::find(model.graph.nodes, "GroupQueryAttention", &Node::op_type)->inputs, SizeIs(16));
}

TEST_F(LanguageModel, Float16ExpertsHaveTheLayoutThatGpusRead) {
  use(in_type(tiny_decoder({.style = Style::fused, .experts = 4}), ElementType::float16));
  EXPECT_LT(kl_of("-p int4 --data text.txt"), 0.05);
  const Model model = result();
  EXPECT_EQ(find_node(model, "experts0").integer("weights_prepacked", -1), 0);
  EXPECT_EQ(find_node(model, "experts0").input(11), "") << "WebGPU takes no zero points";
}

// Moves the lookup into a graph of its own, which also puts the features of images in the place of one token.
void split_off_embedding(const Folder& folder, Model model) {
  Model embedding = parse_model(
      R"(g (int64[batch, tokens] input_ids, float[patches, 64] image_features) => (float[batch, tokens, 64] inputs_embeds) {
      rows = Gather(table, input_ids)  image = Constant<value_int=200>()  is_image = Equal(input_ids, image)
      found = NonZero(is_image)  places = Transpose(found)  inputs_embeds = ScatterND(rows, places, image_features) })",
      {{"table", {200, 64}}});
  initializer(embedding, "table") = initializer(model, "table");
  folder.save("lm/embedding.onnx", embedding);
  *std::ranges::find(model.graph.nodes, "embed", &Node::name) = {
      .op_type = "Identity", .inputs = {"inputs_embeds"}, .outputs = {"h0"}};
  model.graph.inputs.front() = embedding.graph.outputs.front();
  folder.save("lm/model.onnx", model);
}

TEST_F(LanguageModel, ADecoderGetsItsEmbeddingsFromTheGraphBesideIt) {
  use(tiny_decoder({.style = Style::fused}));
  const Json whole = report_of("-p int4 --data text.txt")["language_model"];
  split_off_embedding(folder, source);
  folder.save("lm/vision.onnx", perceptron());

  const Json graphs = report_of("-p int4 --data text.txt --max-kl 0.05 --kv-cache int8")["graphs"];
  EXPECT_EQ(graphs[1]["int8_caches"], 2);
  EXPECT_THAT(finished.err, Not(HasSubstr("embedding.onnx")));
  const Json split = report_of("-p int4 --data text.txt")["graphs"][1]["language_model"];
  EXPECT_NEAR(split["perplexity"]["before"], whole["perplexity"]["before"], 1e-3);
  EXPECT_LT(split["kl"], 1.2 * whole["kl"].get<double>());
  EXPECT_LT(folder.read("out/embedding.onnx").size(), folder.read("lm/embedding.onnx").size() / 2);
  report_of("-p int4 --data text.txt --max-kl 1e-6", 3);
  EXPECT_LE(report_of("--data text.txt --max-size 0.14")["size_bytes"]["after"], 0.14 * (1 << 20));
  report_of("");
  EXPECT_THAT(finished.out, HasSubstr("the model's own text"));

  folder.save("lm/text.onnx", source);
  EXPECT_EQ(report_of("--data text.txt --kv-cache int8")["graphs"][2]["int8_caches"], 2);

  const std::string batch = "batch lm/model.onnx -o all --data text.txt";
  ASSERT_EQ(folder.quantize(batch).status, 0);
  EXPECT_THAT(folder.quantize(batch).out, HasSubstr("up to date"));
  initializer(source, "table") = random_tensor({200, 64}, 7, -0.2, 0.2);
  const std::string decoder = folder.read("lm/model.onnx");
  split_off_embedding(folder, source);
  folder.write("lm/model.onnx", decoder);
  EXPECT_THAT(folder.quantize(batch).out, Not(HasSubstr("up to date")));

  const std::string alone = "-m lm/model.onnx -o alone.onnx --data text.txt";
  EXPECT_THAT(folder.quantize(alone).out, HasSubstr("KL divergence"));
  std::filesystem::remove(folder / "lm/embedding.onnx");
  EXPECT_THAT(folder.quantize(alone).err, HasSubstr("Put that graph beside it"));
}

}  // namespace
}  // namespace onnxquant
