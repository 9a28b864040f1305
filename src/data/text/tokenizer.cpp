#include "data/text/tokenizer.h"

#include <array>

#include "data/text/added_tokens.h"
#include "data/text/normalizers.h"

namespace onnxquant {
namespace {

// One item of a post-processing template: either special tokens, or the place of the first or second text.
struct Slot {
  Ids special;
  std::optional<std::size_t> text;
  std::int64_t type_id = 0;
};

struct Templates {
  std::vector<Slot> single{{.text = 0}};
  std::vector<Slot> pair{{.text = 0}, {.text = 1, .type_id = 1}};
};

Slot text_slot(const Spec& name, std::int64_t type_id) { return {.text = name == "A" ? 0 : 1, .type_id = type_id}; }

// Version 1.0 names a special token, and has its ids in a table. Version 2.0 has the ids in their place.
Slot slot_of(const Spec& item, const Spec& spec) {
  const auto type_id = [](const Spec& slot) { return field_or<std::int64_t>(slot, "type_id", 0); };
  if (item.contains("seq")) return text_slot(item.at("seq"), type_id(item));
  if (item.contains("ids")) return {.special = item.at("ids").get<Ids>(), .type_id = type_id(item)};
  if (item.contains("Sequence")) return text_slot(item.at("Sequence").at("id"), type_id(item.at("Sequence")));
  const Spec& token = item.at("SpecialToken");
  return {.special = spec.at("special_tokens").at(token.at("id").get<std::string>()).at("ids").get<Ids>(),
          .type_id = type_id(token)};
}

std::vector<Slot> slots_of(const Spec& spec, const char* key) {
  std::vector<Slot> slots;
  for (const Spec& item : spec.at(key)) slots.push_back(slot_of(item, spec));
  return slots;
}

std::optional<Templates> templates_of(const Spec& spec) {
  const auto type = spec.is_null() ? "ByteLevel" : spec.at("type").get<std::string>();
  if (type == "ByteLevel") return std::nullopt;  // It only adjusts character offsets, which are not used.
  if (type == "TemplateProcessing")
    return Templates{.single = slots_of(spec, "single"), .pair = slots_of(spec, "pair")};
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    const Slot first{.special = {spec.at("cls").at(1).get<std::int64_t>()}};
    const Slot end{.special = {spec.at("sep").at(1).get<std::int64_t>()}};
    Templates templates{.single = {first, {.text = 0}, end}, .pair = {first, {.text = 0}, end, end, {.text = 1}, end}};
    if (type == "BertProcessing")
      templates.pair = {first, {.text = 0}, end, {.text = 1, .type_id = 1}, {.special = end.special, .type_id = 1}};
    return templates;
  }
  if (type != "Sequence") fail_on_part("post-processor", type);
  std::optional<Templates> found;
  for (const Spec& step : spec.at("processors")) {
    const auto templates = templates_of(step);
    if (templates && found) fail_on_part("post-processor", "Sequence of several templates");
    if (templates) found = templates;
  }
  return found;
}

// Old files name no model type, so it is inferred from the fields that are present.
WordModel model_of(const Spec& spec) {
  std::string type = spec.contains("merges") ? "BPE" : "WordPiece";
  if (!spec.contains("merges") && !spec.contains("continuing_subword_prefix")) type = "WordLevel";
  if (spec.at("vocab").is_array()) type = "Unigram";
  type = field_or(spec, "type", type);
  if (type == "BPE") return make_byte_pairs(spec);
  if (type == "Unigram") return make_unigram(spec);
  if (type == "WordLevel") return make_word_level(spec);
  if (type != "WordPiece") fail_on_part("tokenizer model", type);
  return make_word_piece(spec);
}

// Whether a Metaspace marks only the start of the whole text. The library finds that by following each character
// through all steps. Here that is only known as long as no earlier step adds text of its own.
bool prepends_only_first(const Spec& spec) {
  std::vector<Spec> steps = steps_of_stage(field_or(spec, "normalizer", Spec()), "normalizers");
  if (Spec pieces = field_or(spec, "piece_normalizer", Spec()); !pieces.is_null()) {
    pieces["prepend_scheme"] = field_or<std::string>(pieces, "prepend", "");
    steps.push_back(std::move(pieces));
  }
  std::ranges::move(steps_of_stage(field_or(spec, "pre_tokenizer", Spec()), "pretokenizers"),
                    std::back_inserter(steps));
  bool found = false;
  for (std::string adding; const Spec& step : steps) {
    const auto type = step.at("type").get<std::string>();
    if (field_or<std::string>(step, "prepend_scheme", "") == "first") {
      if (!adding.empty()) fail_on_part(fmt::format("{} with a later prepend_scheme", adding), "first");
      found = true;
    }
    const bool replaces = type == "Replace" && step.at("content") != "▁";
    if (replaces || type == "Prepend" || type == "ByteLevel" || type == "Metaspace") adding = type;
  }
  return found;
}

// Truncates a pair. The shorter text is kept whole if it takes at most half of `room`. Otherwise each gets half.
std::array<std::size_t, 2> kept_lengths(std::size_t first, std::size_t second, std::size_t room) {
  if (first + second <= room) return {first, second};
  const std::size_t shorter = std::min({first, second, room / 2});
  return first > second ? std::array{room - shorter, shorter} : std::array{shorter, room - shorter};
}

}  // namespace

struct Tokenizer::Stages {
  explicit Stages(const Spec& spec)
      : is_version_2(field_or<std::string>(spec, "version", "") == "2.0"),
        marks_opening(prepends_only_first(spec)),
        normalize(field_or(spec, "normalizer", Spec()), marks_opening),
        cut(make_pre_tokenizers(spec)),
        model(model_of(spec.at("model"))),
        raw_tokens(field_or(spec, "added_tokens", Spec::array()), nullptr, is_version_2),
        normalized_tokens(field_or(spec, "added_tokens", Spec::array()), std::cref(normalize), is_version_2),
        templates(templates_of(field_or(spec, "post_processor", Spec())).value_or(Templates{})) {}

  [[nodiscard]] Ids ids_of(const std::string& text) const {
    Ids ids;
    raw_tokens.split({.text = text, .opening = marks_opening ? 1U : 0U}, ids, [&](const Piece& raw) {
      Piece whole = normalize.follow(raw);
      // In version 2.0, a text keeps its start even if the normalizer removes the first character.
      if (is_version_2 && raw.opening > 0) whole.opening = std::max<std::size_t>(whole.opening, 1);
      normalized_tokens.split(whole, ids, [&](const Piece& normalized) {
        for (const Piece& word : cut(normalized)) model(word.text, ids);
      });
    });
    return ids;
  }

  // Tokenizes only one end of a long text. That has far more than `wanted` ids, so those near its cut are never kept.
  [[nodiscard]] std::optional<Ids> ids_of_end(const std::string& text, std::size_t wanted, bool is_last) const {
    constexpr std::size_t usual_bytes = 8;
    const std::size_t enough = (2 * wanted) + 64;
    for (std::size_t bytes = usual_bytes * enough; wanted < text.size() && 2 * bytes < text.size(); bytes *= 2) {
      const std::size_t place = start_of_character(text, is_last ? text.size() - bytes : bytes);
      if (Ids ids = ids_of(is_last ? text.substr(place) : text.substr(0, place)); ids.size() >= enough) return ids;
    }
    return std::nullopt;
  }

  bool is_version_2;
  bool marks_opening;
  NormalizerChain normalize;
  PreTokenizer cut;
  WordModel model;
  AddedTokens raw_tokens;
  AddedTokens normalized_tokens;
  Templates templates;
};

Tokenizer::Tokenizer(const Spec& spec) {
  if (const auto version = field_or<std::string>(spec, "version", "1.0"); version != "1.0" && version != "2.0")
    fail_on_part("version of tokenizer.json", version);
  stages_ = std::make_shared<const Stages>(spec);
}

Ids Tokenizer::plain_ids(const std::string& text) const { return stages_->ids_of(text); }

Ids Tokenizer::opening_ids() const {
  Ids ids;
  for (const auto& [own, text, type_id] : stages_->templates.single) {
    if (text) break;
    ids.insert(ids.end(), own.begin(), own.end());
  }
  return ids;
}

Tokens Tokenizer::encode(std::span<const std::string> texts, std::size_t longest, bool cuts_left) const {
  const bool is_pair = texts.size() > 1;
  const std::vector<Slot>& slots = is_pair ? stages_->templates.pair : stages_->templates.single;
  std::size_t special = 0;
  for (const Slot& slot : slots) special += slot.special.size();
  if (longest <= special) fail("a length of {} leaves no room beside the {} special tokens.", longest, special);

  // Of a pair, the longer text gets the odd token. So a text is only cut early while it stays the longer one.
  std::array<Ids, 2> parts;
  const std::size_t longer = is_pair && texts[1].size() > texts[0].size() ? 1 : 0;
  if (is_pair) parts.at(1 - longer) = stages_->ids_of(texts[1 - longer]);
  const auto end = stages_->ids_of_end(texts[longer], std::max(longest, parts.at(1 - longer).size()), cuts_left);
  parts.at(longer) = end ? *end : stages_->ids_of(texts[longer]);
  const auto kept = kept_lengths(parts[0].size(), parts[1].size(), longest - special);
  Tokens tokens;
  for (const auto& [own, text, type_id] : slots) {
    std::span<const std::int64_t> ids = text ? parts.at(*text) : own;
    if (text) ids = cuts_left ? ids.last(kept.at(*text)) : ids.first(kept.at(*text));
    tokens.ids.insert(tokens.ids.end(), ids.begin(), ids.end());
    tokens.type_ids.resize(tokens.ids.size(), type_id);
  }
  return tokens;
}

}  // namespace onnxquant
