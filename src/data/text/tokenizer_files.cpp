#include "data/text/tokenizer_files.h"

#include <algorithm>

#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "data/text/stages.h"
#include "data/text/text_file.h"

namespace onnxquant {
namespace {

constexpr std::size_t default_longest = 512;

template <typename Work>
auto reading(const std::filesystem::path& path, const Work& work) {
  return with_context(path.string(), [&] {
    try {
      return work();
    } catch (const Spec::exception& error) {
      fail("{:.300}.", explain(error));
    }
  });
}

Spec read_spec(const std::optional<std::filesystem::path>& path) {
  if (!path) return Spec::object();
  return reading(*path, [&] { return parse_json<Spec>(read_text(*path)); });
}

// A config gives a special token either as a string, or as an object with that string under `content`.
std::string token_in(const Spec& config, const char* key, const std::string& fallback) {
  const Spec token = field_or(config, key, Spec(fallback));
  return token.is_object() ? token.at("content").get<std::string>() : token.get<std::string>();
}

// Builds the tokenizer.json that is equivalent to BERT's tokenizer with the vocab.txt at `path`.
Spec bert_spec(const std::filesystem::path& path, const Spec& config) {
  const auto kind = field_or<std::string>(config, "tokenizer_class", "Bert");
  const bool is_bert = kind.find("Bert") != std::string::npos || kind.starts_with("Electra");
  if (!is_bert || kind.find("Japanese") != std::string::npos) fail_on_part("vocab.txt of", kind);
  const std::string text = read_text(path);
  Spec vocabulary = Spec::object();
  bool has_capitals = false;
  for (std::int64_t id = 0; const std::string_view line : lines_of(text)) {
    vocabulary[std::string(trim(line))] = id++;
    has_capitals |= !line.starts_with('[') && !line.starts_with('<') && lower_case(line) != line;
  }
  Spec added = Spec::array();
  const auto special = [&](const char* key, const std::string& fallback) {
    const std::string token = token_in(config, key, fallback);
    if (vocabulary.contains(token)) added.push_back({{"id", vocabulary.at(token)}, {"content", token}});
    return token;
  };
  const auto with_id = [&](const std::string& token) {
    if (!vocabulary.contains(token)) fail("has no token {}, so it is no vocabulary for BERT's tokenizer.", token);
    return Spec::array({token, vocabulary.at(token)});
  };
  special("pad_token", "[PAD]");
  special("mask_token", "[MASK]");
  Spec spec;
  spec["normalizer"] = {{"type", "BertNormalizer"},
                        {"lowercase", field_or(config, "do_lower_case", !has_capitals)},
                        {"strip_accents", field_or(config, "strip_accents", Spec())},
                        {"handle_chinese_chars", field_or(config, "tokenize_chinese_chars", true)}};
  spec["pre_tokenizer"]["type"] = "BertPreTokenizer";
  spec["post_processor"] = {{"type", "BertProcessing"},
                            {"cls", with_id(special("cls_token", "[CLS]"))},
                            {"sep", with_id(special("sep_token", "[SEP]"))}};
  spec["model"] = {{"type", "WordPiece"}, {"unk_token", special("unk_token", "[UNK]")}, {"vocab", vocabulary}};
  spec["added_tokens"] = added;
  return spec;
}

// transformers writes 1e30 for "no limit".
constexpr double unlimited = 1e9;

double most_positions(const FileFinder& find, double fallback) {
  const Spec model = read_spec(find("config.json"));
  const double positions = field_or(model, "max_position_embeddings", field_or(model, "n_positions", unlimited));
  // The positions of these start at 2.
  const auto kind = field_or<std::string>(model, "model_type", "");
  const bool skips_two = kind.find("roberta") != std::string::npos || kind == "mpnet" || kind == "camembert";
  return positions >= unlimited ? fallback : positions - (skips_two ? 2 : 0);
}

std::size_t longest_of(const Spec& spec, const Spec& config, const FileFinder& find) {
  double longest = std::min(field_or(config, "model_max_length", unlimited),
                            field_or(field_or(spec, "truncation", Spec::object()), "max_length", unlimited));
  if (longest >= unlimited) longest = most_positions(find, default_longest);
  return static_cast<std::size_t>(std::clamp(longest, 1.0, unlimited));
}

std::optional<std::int64_t> first_added_id(const Spec& spec, std::initializer_list<std::string> tokens) {
  const Spec added = field_or(spec, "added_tokens", Spec::array());
  for (const std::string& wanted : tokens) {
    for (const Spec& token : added) {
      if (token.at("content") == wanted) return token.at("id").get<std::int64_t>();
    }
  }
  return std::nullopt;
}

std::int64_t padding_id_of(const Spec& spec, const Spec& config) {
  if (const Spec padding = field_or(spec, "padding", Spec()); !padding.is_null())
    return padding.at("pad_id").get<std::int64_t>();
  return first_added_id(
             spec, {token_in(config, "pad_token", "[PAD]"), "<pad>", token_in(config, "eos_token", "<|endoftext|>")})
      .value_or(0);
}

bool is_left(const Spec& config, const char* key, const Spec& section) {
  return lower_case(field_or(config, key, field_or<std::string>(section, "direction", "right"))) == "left";
}

}  // namespace

std::optional<TextEncoder> load_text_encoder(const FileFinder& find) {
  const auto whole = find("tokenizer.json");
  const auto path = whole ? whole : find("vocab.txt");
  if (!path) return std::nullopt;
  const Spec config = read_spec(find("tokenizer_config.json"));
  const Spec spec = whole ? read_spec(whole) : reading(*path, [&] { return bert_spec(*path, config); });
  return reading(*path, [&] {
    return TextEncoder{.tokenizer = Tokenizer(spec),
                       .longest = longest_of(spec, config, find),
                       .padding_id = padding_id_of(spec, config),
                       .pads_left = is_left(config, "padding_side", field_or(spec, "padding", Spec::object())),
                       .cuts_left = is_left(config, "truncation_side", field_or(spec, "truncation", Spec::object())),
                       .mask_id = first_added_id(spec, {token_in(config, "mask_token", "[MASK]"), "<mask>"})};
  });
}

std::optional<std::size_t> stated_length(const FileFinder& find) {
  const double longest = reading("the model's config", [&] {
    return std::min(field_or(read_spec(find("tokenizer_config.json")), "model_max_length", unlimited),
                    most_positions(find, unlimited));
  });
  return longest >= 1 && longest < unlimited ? std::optional(static_cast<std::size_t>(longest)) : std::nullopt;
}

Detokenizer load_detokenizer(const FileFinder& find) {
  const auto whole = find("tokenizer.json");
  const auto path = whole ? whole : find("vocab.json");
  if (!path) return {};
  const Spec spec = read_spec(path);
  if (whole) return reading(*path, [&] { return make_detokenizer(spec); });
  // A bare vocabulary shows its kind by its token for the space between words.
  Spec decoder{{"type", spec.contains("Ġ") ? "ByteLevel" : "CTC"}};
  if (spec.contains("▁")) decoder = {{"type", "Metaspace"}, {"replacement", "▁"}};
  return reading(*path, [&] { return make_detokenizer({{"model", {{"vocab", spec}}}, {"decoder", decoder}}); });
}

}  // namespace onnxquant
