#include "runtime/sets/generation.h"

#include <map>

#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

// That is more than anyone says in a window of sound, and bounds the time of a model that never ends.
constexpr std::size_t longest_answer = 256;

void take_over(Json& settings, const Json& config) {
  for (const auto& [key, value] : config.items()) {
    if (config.is_object() && !value.is_null()) settings[key] = value;
  }
}

TokenIds ids_at(const Json& settings, const char* key) {
  const Json value = settings.value(key, Json::array());
  return value.is_array() ? value.get<TokenIds>() : TokenIds{value.get<std::int64_t>()};
}

void add_prompt(const Json& settings, Generation& generation) {
  std::ranges::copy(ids_at(settings, "forced_bos_token_id"), std::back_inserter(generation.opening));
  if (settings.value("is_multilingual", false) && settings.contains("lang_to_id")) {
    const std::string given = settings.value("language", "");
    const Json& languages = settings.at("lang_to_id");
    for (const std::string& key : {given, "<|" + given + "|>"}) {
      if (languages.contains(key)) generation.opening.push_back(languages.at(key));
    }
    // Older settings force the language and the task by their positions.
    std::map<std::int64_t, std::int64_t> forced;
    for (const Json& pair : settings.value("forced_decoder_ids", Json::array())) {
      if (pair.at(1).is_number()) forced[pair.at(0)] = pair.at(1);
    }
    if (given.empty() && forced.contains(1)) generation.opening.push_back(forced[1]);
    if (generation.opening.size() == 1) generation.languages.assign(languages.begin(), languages.end());
    const std::int64_t task = settings.at("task_to_id").at(settings.value("task", "transcribe"));
    generation.after_language.push_back(forced.contains(2) && !settings.contains("task") ? forced[2] : task);
  } else if (!settings.contains("no_timestamps_token_id")) {
    for (const Json& forced : settings.value("forced_decoder_ids", Json::array())) {
      if (forced.at(0) == generation.opening.size() && forced.at(1).is_number())
        generation.opening.push_back(forced.at(1));
    }
  }
  std::ranges::copy(ids_at(settings, "no_timestamps_token_id"), std::back_inserter(generation.after_language));
}

// onnxruntime-genai leaves Whisper's prompt to the application, which takes it from the tokenizer.
Json prompt_from_tokenizer(const FileFinder& find) {
  Json settings = Json::object();
  const auto path = find("tokenizer.json");
  for (const auto& token :
       path ? parse_json<SortedJson>(read_file(*path).text()).value("added_tokens", SortedJson()) : SortedJson()) {
    const auto text = token.at("content").get<std::string>();
    const auto id = token.at("id").get<std::int64_t>();
    if (text == "<|startoftranscript|>") settings["decoder_start_token_id"] = id;
    if (text == "<|notimestamps|>") settings["no_timestamps_token_id"] = id;
    if (text == "<|transcribe|>") settings["task_to_id"]["transcribe"] = id;
    if (text.starts_with("<|") && text.size() <= 7) settings["lang_to_id"][text] = id;
  }
  return settings;
}

Generation generation_of(const FileFinder& find) {
  Json settings = Json::object();
  if (const auto path = find("genai_config.json")) {
    const Json model = read_json(*path).at("model");
    settings = {{"decoder_start_token_id", model.value("bos_token_id", 0)},
                {"max_length", model.value("context_length", 0.0)}};
    take_over(settings, model);
    if (model.value("type", "") == "whisper") {
      // The models for English alone have a token less.
      constexpr int multilingual_vocabulary = 51'865;
      take_over(settings, prompt_from_tokenizer(find));
      settings["is_multilingual"] = model.value("vocab_size", 0) >= multilingual_vocabulary;
    }
  }
  for (const char* name : {"config.json", "generation_config.json"}) {
    const auto path = find(name);
    const Json config = path ? read_json(*path) : Json::object();
    // As in transformers, a generation_config.json alone says what is forced.
    if (path) settings.erase("forced_decoder_ids");
    take_over(settings, config.value("decoder", Json::object()));
    take_over(settings, config);
  }
  Generation generation{.opening = ids_at(settings, "decoder_start_token_id"),
                        .endings = ids_at(settings, "eos_token_id"),
                        .suppressed = ids_at(settings, "suppress_tokens"),
                        .suppressed_at_start = ids_at(settings, "begin_suppress_tokens"),
                        .most_tokens = longest_answer};
  if (generation.opening.empty()) {
    reject(
        "the decoder needs its first token, but no generation_config.json or config.json beside it has "
        "'decoder_start_token_id'. Copy that file there, or name its place with --model-id.");
  }
  add_prompt(settings, generation);
  // transformers writes a max_length of 20 where nobody has chosen one.
  constexpr double unchosen = 20;
  for (const std::string_view key : {"max_length", "max_target_positions", "max_position_embeddings"}) {
    const double most = settings.value(key, 0.0);
    if (most >= 1 && most < static_cast<double>(generation.most_tokens) && (key != "max_length" || most != unchosen))
      generation.most_tokens = static_cast<std::size_t>(most);
  }
  return generation;
}

}  // namespace

Generation read_generation(const FileFinder& find) {
  std::vector<std::string> files;
  try {
    return generation_of([&](const std::string& name) {
      auto path = find(name);
      if (path) files.push_back(name);
      return path;
    });
  } catch (const Json::exception& error) {
    reject("the generation settings in {} cannot be read: {:.200}.", quoted_list(files), explain(error));
  }
}

}  // namespace onnxquant
