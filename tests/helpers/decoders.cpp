#include "helpers/decoders.h"

#include <fmt/format.h>

#include "base/json/json_file.h"
#include "base/random.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

constexpr std::string_view plain_start = R"(
  zero = Constant<value_int=0>()  one = Constant<value_int=1>()
  axis1 = Constant<value_ints=[1]>()  axis2 = Constant<value_ints=[2]>()
  masked = Constant<value_float=-10000.0>()
  sizes = Shape(attention_mask)  total = Gather(sizes, one)  keys_at = Range(zero, total, one)
  queries_at = Unsqueeze(position_ids, axis2)  later = Greater(keys_at, queries_at)  future = Unsqueeze(later, axis1)
  [embed] h0 = Gather(table, input_ids))";

constexpr std::string_view plain_layer = R"(
  n{0} = LayerNormalization(h{0}, gain)
  [query{0}] q{0} = MatMul(n{0}, wq{0})  [key{0}] k{0} = MatMul(n{0}, wk{0})  [value{0}] v{0} = MatMul(n{0}, wv{0})
  qh{0} = Unsqueeze(q{0}, axis1)  kh{0} = Unsqueeze(k{0}, axis1)  vh{0} = Unsqueeze(v{0}, axis1)
  "present.{0}.key" = Concat<axis=2>("past_key_values.{0}.key", kh{0})
  "present.{0}.value" = Concat<axis=2>("past_key_values.{0}.value", vh{0})
  kt{0} = Transpose<perm=[0,1,3,2]>("present.{0}.key")  s{0} = MatMul(qh{0}, kt{0})  m{0} = Where(future, masked, s{0})
  p{0} = Softmax(m{0})  ah{0} = MatMul(p{0}, "present.{0}.value")  a{0} = Squeeze(ah{0}, axis1)
  [out{0}] o{0} = MatMul(a{0}, wo{0})  r{0} = Add(h{0}, o{0})  f{0} = LayerNormalization(r{0}, gain))";

constexpr std::string_view fused_start = R"(
  one = Constant<value_int=1>()  axis1 = Constant<value_ints=[1]>()
  count = ReduceSum<keepdims=0>(attention_mask, axis1)  last = Sub(count, one)  lengths = Cast<to=6>(last)
  sizes = Shape(attention_mask)  size = Gather(sizes, one)  total = Cast<to=6>(size)
  [embed] h0 = Gather(table, input_ids))";

constexpr std::string_view fused_layer = R"(
  n{0} = SimplifiedLayerNormalization(h{0}, gain)
  [query{0}] q{0} = MatMul(n{0}, wq{0})  [key{0}] k{0} = MatMul(n{0}, wk{0})  [value{0}] v{0} = MatMul(n{0}, wv{0})
  a{0}, "present.{0}.key", "present.{0}.value" = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2>(
      q{0}, k{0}, v{0}, "past_key_values.{0}.key", "past_key_values.{0}.value", lengths, total)
  [out{0}] o{0} = MatMul(a{0}, wo{0})
  f{0}, , , r{0} = com.microsoft.SkipSimplifiedLayerNormalization(h{0}, o{0}, gain))";

constexpr std::string_view feed_forward = R"(
  [up{0}] u{0} = MatMul(f{0}, wu{0})  g{0} = Relu(u{0})  [down{0}] d{0} = MatMul(g{0}, wd{0})  h{1} = Add(r{0}, d{0}))";

constexpr std::string_view mixture = R"(
  [router{0}] c{0} = MatMul(f{0}, wr{0})  e{0} = Flatten<axis=2>(c{0})
  [experts{0}] d{0} = com.microsoft.MoE<k=2, activation_type="swiglu", swiglu_fusion=1, normalize_routing_weights=1>(
      f{0}, e{0}, wu{0}, bu{0}, wd{0})
  h{1} = Add(r{0}, d{0}))";

}  // namespace

Model tiny_decoder(const DecoderShape& shape) {
  constexpr std::int64_t attention = 32;
  const bool is_fused = shape.style == DecoderShape::Style::fused;
  const std::string cache = is_fused ? "float[batch, 2, {}, head_size]" : "float[batch, 1, {}, 32]";
  std::string inputs = "int64[batch, tokens] input_ids, int64[batch, total] attention_mask";
  if (!is_fused) inputs += ", int64[batch, tokens] position_ids";
  std::string outputs = fmt::format("float[batch, tokens, {}] logits", shape.vocabulary);
  std::string results = "logits";
  std::string body(is_fused ? fused_start : plain_start);
  Weights weights{{"table", {shape.vocabulary, shape.width}}, {"gain", {shape.width}}};
  for (std::size_t layer = 0; layer < shape.layers; ++layer) {
    for (const char* part : {"key", "value"}) {
      inputs += fmt::format(fmt::runtime(", " + cache + R"( "past_key_values.{}.{}")"), "past", layer, part);
      outputs += fmt::format(fmt::runtime(", " + cache + R"( "present.{}.{}")"), "total", layer, part);
      results += fmt::format(R"(, "present.{}.{}")", layer, part);
    }
    body += fmt::format(fmt::runtime(is_fused ? fused_layer : plain_layer), layer) +
            fmt::format(fmt::runtime(shape.experts > 0 ? mixture : feed_forward), layer, layer + 1);
    for (const char* name : {"wq", "wk", "wv"}) weights[name + std::to_string(layer)] = {shape.width, attention};
    weights["wo" + std::to_string(layer)] = {attention, shape.width};
    weights["wu" + std::to_string(layer)] = {shape.width, shape.hidden};
    weights["wd" + std::to_string(layer)] = {shape.hidden, shape.width};
    if (shape.experts == 0) continue;
    weights["wr" + std::to_string(layer)] = {shape.width, shape.experts};
    weights["wu" + std::to_string(layer)] = {shape.experts, 2 * shape.hidden, shape.width};
    weights["bu" + std::to_string(layer)] = {shape.experts, 2 * shape.hidden};
    weights["wd" + std::to_string(layer)] = {shape.experts, shape.width, shape.hidden};
  }
  body += fmt::format(
      "\n final = LayerNormalization(h{}, gain)  flipped = Transpose(table)  [head] logits = MatMul(final, flipped)",
      shape.layers);
  if (shape.style == DecoderShape::Style::merged) {
    inputs += ", bool[1] use_cache_branch";
    body = fmt::format(
        "{0} = If(use_cache_branch) <then_branch = a () => ({1}) {{ {2} }}, else_branch = b () => ({1}) {{ {2} }}>",
        results, outputs, body);
  }
  Model model = parse_model(fmt::format("g ({}) => ({}) {{ {} }}", inputs, outputs, body), weights);
  for (auto& [name, tensor, rest] : model.graph.initializers) {
    if (!weights.contains(name)) continue;
    std::vector<float> values = to_floats(tensor);
    for (std::size_t at = 0; at < values.size(); ++at)
      values[at] = name == "gain" ? (at % 16 == 3 ? 4.0F : 0.5F) : values[at] * 0.4F;
    tensor = Tensor::of(tensor.shape(), std::move(values));
  }
  return model;
}

Model with_rotation(Model model) {
  constexpr std::int64_t positions = 4096;
  std::vector<float> cosines;
  std::vector<float> sines;
  for (std::int64_t at = 0; at < positions * 8; ++at) {
    const std::int64_t position = at / 8;
    const double angle = static_cast<double>(position) * 1e-3 * std::pow(2.5, at % 8);
    cosines.push_back(static_cast<float>(std::cos(angle)));
    sines.push_back(static_cast<float>(std::sin(angle)));
  }
  model.graph.initializers.push_back({.name = "cosines", .tensor = Tensor::of({positions, 8}, cosines)});
  model.graph.initializers.push_back({.name = "sines", .tensor = Tensor::of({positions, 8}, sines)});
  for (Node& node : model.graph.nodes) {
    if (node.op_type != "GroupQueryAttention") continue;
    node.inputs.insert(node.inputs.end(), {"cosines", "sines"});
    node.set("do_rotary", std::int64_t{1});
  }
  return model;
}

Model with_sliding_window(Model model) {
  Node& attention = *std::ranges::find(model.graph.nodes, "GroupQueryAttention", &Node::op_type);
  attention.set("local_window_size", std::int64_t{16});
  attention.set("sliding_window_cache", std::int64_t{1});
  return model;
}

Model in_type(Model model, ElementType type) {
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Initializer& stored : graph.initializers) {
      if (stored.tensor.type() == ElementType::float32) stored.tensor = convert(stored.tensor, type);
    }
    for (auto* infos : {&graph.inputs, &graph.outputs}) {
      for (ValueInfo& info : *infos) {
        if (info.type.element == ElementType::float32) info.type.element = type;
      }
    }
  });
  return model;
}

void write_word_tokenizer(const Folder& folder, const std::string& name) {
  Json vocabulary{{"[UNK]", 180}, {"[S]", 181}};
  for (int word = 0; word < 180; ++word) vocabulary[fmt::format("w{}", word)] = word;
  Json spec = Json::parse(R"({"pre_tokenizer": {"type": "BertPreTokenizer"},
      "added_tokens": [{"id": 182, "content": "<|im_start|>"}, {"id": 183, "content": "<|im_end|>"}],
      "post_processor": {"type": "TemplateProcessing", "special_tokens": {"[S]": {"ids": [181]}},
        "single": [{"SpecialToken": {"id": "[S]", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
        "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]},
      "model": {"type": "WordPiece", "unk_token": "[UNK]"}})");
  spec["model"]["vocab"] = vocabulary;
  folder.write(name + "/tokenizer.json", spec.dump());
}

std::string word_lines(std::size_t lines, std::uint64_t seed) {
  Random random(seed);
  std::string text;
  for (std::size_t word = 1; word <= 20 * lines; ++word)
    text += fmt::format("w{}{}", random.below(1 + random.below(180)), word % 20 == 0 ? '\n' : ' ');
  return text;
}

}  // namespace onnxquant
