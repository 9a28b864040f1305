#include "helpers/model_sets.h"

#include <fmt/format.h>

#include "helpers/decoders.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

constexpr std::string_view step_start = R"(
  axis1 = Constant<value_ints=[1]>()  axis2 = Constant<value_ints=[2]>()  two = Constant<value_int=2>()
  far = Constant<value_ints=[1000]>()
  [embed] h = Gather(table, input_ids)  [key] k = MatMul(h, wk)  keys = Unsqueeze(k, axis1))";

constexpr std::string_view without_cache = R"(
  "present.0.decoder.key" = Identity(keys)
  [cross] c = MatMul(encoder_hidden_states, wc)  "present.0.encoder.key" = Unsqueeze(c, axis1)
  crossed = Identity("present.0.encoder.key"))";

constexpr std::string_view with_cache = R"(
  "present.0.decoder.key" = Concat<axis=2>("past_key_values.0.decoder.key", keys)
  crossed = Identity("past_key_values.0.encoder.key"))";

// In place of self-attention, each token gets the sum of all keys up to its own.
constexpr std::string_view step_end = R"(
  sums = CumSum("present.0.decoder.key", two)  count = Shape<start=1>(input_ids)  back = Neg(count)
  query = Slice(sums, back, far, axis2)  turned = Transpose<perm=[0,1,3,2]>(crossed)  scores = MatMul(query, turned)
  shares = Softmax(scores)  heard = MatMul(shares, crossed)  both = Add(query, heard)  rows = Squeeze(both, axis1)
  normal = LayerNormalization(rows, gain)  [up] u = MatMul(normal, wu)  final = Tanh(u)
  flipped = Transpose(table)  [head] logits = MatMul(final, flipped))";

// Weights of one name are the same in all graphs.
void save_graph(const Folder& folder, const std::string& name, const std::string& text) {
  static const Weights all{{"table", {200, 64}}, {"gain", {64}},   {"wk", {64, 64}},   {"wc", {64, 64}},
                           {"wu", {64, 64}},     {"we", {64, 64}}, {"bands", {32, 64}}};
  Model model = parse_model(text, all);
  std::erase_if(model.graph.initializers, [&](const Initializer& stored) {
    return all.contains(stored.name) && text.find(", " + stored.name + ')') == std::string::npos &&
           text.find('(' + stored.name + ',') == std::string::npos;
  });
  folder.save(name, model);
}

}  // namespace

void write_translator(const Folder& folder, const std::string& name) {
  const std::string ids = "int64[batch, tokens] input_ids";
  const std::string states = "float[batch, source, 64] encoder_hidden_states";
  const std::string caches = R"(float[batch, 1, past, 64] "past_key_values.0.decoder.key",
                                float[batch, 1, cached, 64] "past_key_values.0.encoder.key")";
  const std::string later = R"(float[batch, tokens, 200] logits, float[batch, 1, total, 64] "present.0.decoder.key")";
  const std::string first = later + R"(, float[batch, 1, kept, 64] "present.0.encoder.key")";
  const std::string first_body = fmt::format("{}{}{}", step_start, without_cache, step_end);
  const std::string later_body = fmt::format("{}{}{}", step_start, with_cache, step_end);
  save_graph(folder, name + "/encoder_model.onnx", R"(
      g (int64[batch, source] input_ids, int64[batch, source] attention_mask) => (float[batch, source, 64] last_hidden_state) {
        [embed] h = Gather(table, input_ids)  [mix] m = MatMul(h, we)  last_hidden_state = Tanh(m) })");
  save_graph(folder, name + "/decoder_model.onnx",
             fmt::format("g ({}, {}) => ({}) {{ {} }}", ids, states, first, first_body));
  save_graph(folder, name + "/decoder_with_past_model.onnx",
             fmt::format("g ({}, {}) => ({}) {{ {} }}", ids, caches, later, later_body));
  save_graph(folder, name + "/decoder_model_merged.onnx",
             fmt::format(R"(g ({0}, {1}, {2}, bool[1] use_cache_branch) => ({3}) {{
                 logits, "present.0.decoder.key", "present.0.encoder.key" = If(use_cache_branch) <
                   then_branch = a () => ({3}) {{ {4}  "present.0.encoder.key" = Slice(crossed, far, far, axis2) }},
                   else_branch = b () => ({3}) {{ {5} }}> }})",
                         ids, states, caches, first, later_body, first_body));
  write_word_tokenizer(folder, name);
  folder.write(name + "/config.json", R"({"is_encoder_decoder": true})");
  folder.write(name + "/generation_config.json",
               R"({"decoder_start_token_id": 181, "eos_token_id": 199, "max_length": 8,
      "suppress_tokens": [180, 181, 182, 183, 184, 185, 186, 187, 188, 189, 190, 191, 192, 193, 194, 195, 196, 197, 198]})");
}

void make_it_listen(const Folder& folder, const std::string& name) {
  save_graph(folder, name + "/encoder_model.onnx", R"(
      g (float[batch, 32, 100] input_features) => (float[batch, 100, 64] last_hidden_state) {
        frames = Transpose<perm=[0,2,1]>(input_features)  [mix] m = MatMul(frames, bands)  last_hidden_state = Tanh(m) })");
  folder.write(name + "/preprocessor_config.json",
               R"({"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 32, "chunk_length": 1})");
}

}  // namespace onnxquant
