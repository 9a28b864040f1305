#include <charconv>
#include <unordered_map>

#include "base/formatting/encoding.h"
#include "data/text/normalizers.h"

namespace onnxquant {
namespace {

// Returns the bytes that a token stands for, under one of the decoders of tokenizer.json.
Normalizer token_decoder(const Spec& spec) {
  const auto type = field_or<std::string>(spec, "type", "");
  const auto as_space = [](const std::string& mark) -> Normalizer {
    return [pattern = Pattern::literal(mark)](std::string_view token) { return pattern.replace_all(token, " "); };
  };
  if (type == "ByteLevel") return spelled_bytes;
  if (type == "Metaspace") return as_space(spec.at("replacement").get<std::string>());
  if (type == "BPEDecoder") return as_space(field_or<std::string>(spec, "suffix", "</w>"));
  if (type == "CTC") return as_space(field_or<std::string>(spec, "word_delimiter_token", "|"));
  if (type == "Replace") return NormalizerChain(spec);
  if (type == "Sequence" && !spec.at("decoders").empty()) return token_decoder(spec.at("decoders").front());
  return [prefix = field_or<std::string>(spec, "prefix", "##")](std::string_view token) {
    return token.starts_with(prefix) ? std::string(token.substr(prefix.size())) : ' ' + std::string(token);
  };
}

std::optional<char> byte_of(std::string_view token) {
  std::uint8_t byte = 0;
  if (token.size() != 6 || !token.starts_with("<0x") ||
      std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5])
    return std::nullopt;
  return static_cast<char>(byte);
}

// A vocabulary without a list of added tokens marks its special ones only by their brackets.
bool is_bracketed(std::string_view token) {
  return token.size() > 2 &&
         ((token.starts_with('<') && token.ends_with('>')) || (token.starts_with('[') && token.ends_with(']')));
}

}  // namespace

std::function<std::string(std::span<const std::int64_t>)> make_detokenizer(const Spec& spec) {
  std::unordered_map<std::int64_t, std::string> tokens;
  const Spec& vocabulary = spec.at("model").at("vocab");
  for (std::int64_t position = 0; const auto& entry : vocabulary.items()) {
    if (vocabulary.is_array()) {
      tokens[position++] = entry.value().at(0).get<std::string>();
    } else if (spec.contains("added_tokens") || !is_bracketed(entry.key())) {
      tokens[entry.value().get<std::int64_t>()] = entry.key();
    }
  }
  for (const Spec& added : field_or(spec, "added_tokens", Spec::array())) {
    const auto id = added.at("id").get<std::int64_t>();
    tokens[id] = added.at("content").get<std::string>();
    if (field_or(added, "special", false) || is_bracketed(tokens[id])) tokens.erase(id);
  }
  return [tokens = std::move(tokens),
          decode = token_decoder(field_or(spec, "decoder", Spec()))](std::span<const std::int64_t> ids) {
    std::string text;
    for (const std::int64_t id : ids) {
      const auto token = tokens.find(id);
      if (token == tokens.end()) continue;
      const auto byte = byte_of(token->second);
      text += byte ? std::string{*byte} : decode(token->second);
    }
    // A model may stop in the middle of a character.
    for (std::size_t valid = 0; (valid = valid_utf8_length(text)) < text.size();) text[valid] = ' ';
    return text;
  };
}

}  // namespace onnxquant
