#include "commands/choose_metric.h"

#include "base/json/json_file.h"
#include "data/sources/raw_data.h"
#include "data/text/text_samples.h"
#include "data/text/unicode.h"
#include "evaluation/tasks/tasks.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

enum class AnswerKind { classes, transcripts, boxes, embeddings, relevance, entities, characters };

std::optional<std::size_t> output_named(const Model& model, std::initializer_list<std::string_view> names) {
  const std::vector<ValueInfo>& outputs = model.graph.outputs;
  for (const std::string_view name : names) {
    if (const auto found = std::ranges::find(outputs, name, &ValueInfo::name); found != outputs.end())
      return found - outputs.begin();
  }
  return std::nullopt;
}

std::optional<std::size_t> embedding_output(const Model& model) {
  return output_named(model, {"sentence_embedding", "text_embeds", "last_hidden_state", "token_embeddings"});
}

std::string input_for(const Model& model, TextInput meaning) {
  const auto found = std::ranges::find(model.graph.inputs, meaning, meaning_of);
  return found == model.graph.inputs.end() ? "" : found->name;
}

// transformers lists the names in its config. Ultralytics has a Python dictionary of them in the metadata.
std::map<std::int64_t, std::string> class_names(const Model& model, const DataOptions& data, Log& log) {
  std::map<std::int64_t, std::string> names;
  const std::string dictionary = metadata_of(model)["names"];
  for (const auto [first, end] : Pattern(R"(\d+: ('[^']*'|"[^"]*"))").find_all(dictionary)) {
    const std::size_t colon = dictionary.find(':', first);
    names[parse_number<std::int64_t>(dictionary.substr(first, colon - first)).value_or(-1)] =
        dictionary.substr(colon + 3, end - colon - 4);
  }
  const Json listed = names.empty() ? config_beside(data, log).value("id2label", Json()) : Json();
  for (const auto& [number, name] : listed.items()) {
    if (const auto id = parse_number<std::int64_t>(number); id && name.is_string()) names[*id] = name;
  }
  return names;
}

AnswerKind answers_to_text(const Model& model, const DataOptions& data, Log& log) {
  if (!output_named(model, {"logits"})) return embedding_output(model) ? AnswerKind::embeddings : AnswerKind::classes;
  const auto& shape = model.graph.outputs.front().type.shape;
  if (shape && shape->size() == 2 && shape->back().size == 1) return AnswerKind::relevance;
  if (!shape || shape->size() != 3 || std::ranges::count(model.graph.inputs, TextInput::past, meaning_of) > 0)
    return AnswerKind::classes;
  const auto names = class_names(model, data, log);
  const bool has_tags = names.size() > 1 && std::ranges::all_of(std::views::values(names), is_entity_tag);
  return has_tags ? AnswerKind::entities : AnswerKind::classes;
}

AnswerKind answers_of(const Model& model, const DataOptions& data, Log& log) {
  if (model.graph.outputs.empty()) return AnswerKind::classes;
  const std::string task = lower_case(data.task);
  const std::optional<Modality> modality = modality_of_model(model);
  if (modality == Modality::text) return answers_to_text(model, data, log);
  const ValueInfo& first = model.graph.outputs.front();
  const bool has_rows = first.type.shape && first.type.shape->size() == 3;
  // The graph of a CTC model looks like that of one that classifies frames, so only the task or the config can tell.
  if (has_rows && first.name == "logits" && task == "automatic-speech-recognition") return AnswerKind::transcripts;
  if (has_rows && first.name == "logits" && task.empty() && modality == Modality::audio &&
      config_beside(data, log).value("architectures", Json()).dump().find("ForCTC") != std::string::npos)
    return AnswerKind::transcripts;
  if (!find_image_input(model.graph.inputs) || !input_for(model, TextInput::ids).empty()) return AnswerKind::classes;

  std::map<std::string, std::string> metadata = metadata_of(model);
  const bool is_yolov5 = metadata.contains("stride") && metadata.contains("names") && !metadata.contains("task") &&
                         model.graph.outputs.size() == 1;
  const bool is_yolo = metadata["task"] == "detect" || (has_rows && (is_yolov5 || task == "object-detection"));
  if (is_yolo || (output_named(model, {"logits"}) && output_named(model, {"pred_boxes"})) ||
      names_box_labels(data.labels))
    return AnswerKind::boxes;
  return has_rows && (metadata.contains("character") || task == "image-to-text") ? AnswerKind::characters
                                                                                 : AnswerKind::classes;
}

const std::filesystem::path& labelled_data(const Options& options) {
  return options.eval_data.empty() ? options.data : options.eval_data;
}

std::shared_ptr<const Labels> labels_for_check(const Options& options, Labels::Kind kind) {
  return options.labels.empty()
             ? nullptr
             : std::make_shared<Labels>(options.labels, labelled_data(options), options.text_column, kind);
}

// Without a readable vocabulary it warns and returns an empty function, unless one `is_required`.
Detokenizer detokenizer_beside(const DataOptions& data, bool is_required, Log& log) {
  std::string cause = "the model has neither tokenizer.json nor vocab.json. Name their place with --model-id.";
  try {
    if (Detokenizer detokenize = load_detokenizer(files_beside(data, log))) return detokenize;
  } catch (const Error& error) {
    cause = error.what();
  }
  if (is_required) reject("--labels and --max-drop need the answers as text, but {}", cause);
  log.warn("The answers are not compared: {}", cause);
  return {};
}

TaskCheck texts_check(const Options& options, const DataOptions& data, std::string_view metric, bool is_speech,
                      Log& log) {
  TaskCheck check{.labels = labels_for_check(options, Labels::Kind::texts), .is_speech = is_speech};
  if (options.verify) check.detokenize = detokenizer_beside(data, options.max_drop || check.labels, log);
  if (check.detokenize) check.metric = &metric_named(metric);
  return check;
}

Scoring scoring_of_boxes(const Model& model, const Options& options, const DataOptions& data, Log& log) {
  const auto names = class_names(model, data, log);
  std::optional<DetrOutputs> detr;
  if (const auto boxes = output_named(model, {"pred_boxes"}); boxes && output_named(model, {"logits"}))
    detr = {*output_named(model, {"logits"}), *boxes,
            names.empty() ? std::nullopt : std::optional(static_cast<std::size_t>(names.rbegin()->first + 1))};
  return score_boxes(detr, options.labels.empty()
                               ? std::nullopt
                               : std::optional(read_box_labels(options.labels, labelled_data(options), names)));
}

Scoring scoring_of_embeddings(const Model& model, const Options& options, DataOptions& data, Log& log) {
  data.splits_pairs = !options.labels.empty();
  const auto path = files_beside(data, log)("1_Pooling/config.json");
  const Json pooling = path ? read_json(*path) : Json();
  const bool takes_first_token = pooling.is_object() && (pooling.value("pooling_mode_cls_token", Json()) == true ||
                                                         pooling.value("pooling_mode", Json()) == "cls");
  return score_embeddings({*embedding_output(model), input_for(model, TextInput::mask), takes_first_token},
                          labels_for_check(options, Labels::Kind::scores));
}

std::optional<Scoring> scoring_of_entities(const Model& model, const Options& options, const DataOptions& data,
                                           Log& log) {
  const Detokenizer detokenize = detokenizer_beside(data, options.max_drop.has_value(), log);
  if (!detokenize && options.labels.empty()) return std::nullopt;
  Tagger tagger{input_for(model, TextInput::ids), class_names(model, data, log), detokenize};
  for (auto& [number, tag] : tagger.tags) tag = plain_tag(tag);
  if (options.labels.empty()) return score_entities(std::move(tagger), {}, {});
  const auto sentences = as_wrong_call(options.labels, [&] { return parse_conll(read_text(options.labels)); });
  if (!sentences)
    reject("--labels: '{}' is not in CoNLL's format, with a word and its tag on each line.", options.labels);
  if (!detokenize) reject("--labels needs the model's tokenizer.json. Name its place with --model-id.");
  return score_entities(std::move(tagger), *sentences, require_text_encoder(data, log));
}

// PaddleOCR lists the characters in the metadata or in a file, without the blank before them and the space after them.
Scoring scoring_of_characters(const Model& model, const Options& options, const DataOptions& data, Log& log) {
  std::string listed = metadata_of(model)["character"];
  if (const auto path = listed.empty() ? files_beside(data, log)("dict.txt") : std::nullopt) listed = read_text(*path);
  if (listed.empty() && !options.labels.empty())
    reject("--labels needs the model's characters. Put them beside it as dict.txt, with one on each line.");
  std::vector<std::string> alphabet{""};
  for (const std::string_view line : lines_of(listed)) alphabet.emplace_back(line);
  if (!listed.empty()) alphabet.emplace_back(" ");
  return score_characters(std::move(alphabet), labels_for_check(options, Labels::Kind::texts));
}

void require_check_for_labels(const Options& options) {
  if (!options.labels.empty() && !options.verify)
    reject("--labels cannot go with --no-verify: nothing would be measured. Leave one out.");
}

}  // namespace

Json config_beside(const DataOptions& data, Log& log) {
  const auto path = files_beside(data, log)("config.json");
  const Json config = path ? read_json(*path) : Json();
  return config.is_object() ? config : Json::object();
}

bool has_own_metric(const Model& model, const DataOptions& data, Log& log) {
  return answers_of(model, data, log) != AnswerKind::classes;
}

TaskCheck check_of_texts(const Options& options, const DataOptions& data, std::span<const ValueInfo> inputs, Log& log) {
  require_check_for_labels(options);
  const bool is_speech = std::ranges::any_of(inputs, is_named_like_audio);
  // A model that reads a line of text looks like one that describes a photo, so only its config can tell.
  const Json decoder = is_speech ? Json() : config_beside(data, log).value("decoder", Json());
  const bool reads_lines = decoder.is_object() && decoder.value("model_type", Json()) == "trocr";
  if (reads_lines) return texts_check(options, data, "cer", is_speech, log);
  return texts_check(options, data, is_speech || !options.labels.empty() ? "wer" : "agreement", is_speech, log);
}

TaskCheck recognize_task(const Model& model, const Options& options, DataOptions& data, Log& log) {
  require_check_for_labels(options);
  const AnswerKind kind = answers_of(model, data, log);
  if (kind == AnswerKind::transcripts) return texts_check(options, data, "wer", /*is_speech=*/true, log);
  if (!options.verify) return {};
  switch (kind) {
    case AnswerKind::boxes:
      return {.scoring = scoring_of_boxes(model, options, data, log)};
    case AnswerKind::embeddings:
      return {.scoring = scoring_of_embeddings(model, options, data, log)};
    case AnswerKind::relevance:
      return {.scoring = score_relevance(input_for(model, TextInput::ids), input_for(model, TextInput::type_ids),
                                         labels_for_check(options, Labels::Kind::scores))};
    case AnswerKind::entities:
      return {.scoring = scoring_of_entities(model, options, data, log)};
    case AnswerKind::characters:
      return {.scoring = scoring_of_characters(model, options, data, log)};
    default:
      break;
  }
  if (options.max_drop && options.labels.empty())
    reject(
        "--max-drop needs --labels or --metric-command, since no metric is known for this model's answers. Otherwise "
        "use --min-sqnr.");
  return {labels_for_check(options, Labels::Kind::classes)};
}

}  // namespace onnxquant
