#include "commands/recognize_task.h"

#include "base/json/json_file.h"
#include "data/sources/raw_data.h"

namespace onnxquant {
namespace {

// The graph of a CTC model looks like that of one that classifies frames, so only the task or the config can tell.
bool is_ctc_model(const Model& model, const DataOptions& data, Log& log) {
  const auto& shape = model.graph.outputs.empty() ? std::nullopt : model.graph.outputs.front().type.shape;
  if (!shape || shape->size() != 3 || model.graph.outputs.front().name != "logits") return false;
  if (!data.task.empty()) return lower_case(data.task) == "automatic-speech-recognition";
  const auto path = modality_of_model(model) == Modality::audio ? files_beside(data, log)("config.json") : std::nullopt;
  const Json config = path ? read_json(*path) : Json();
  return config.is_object() && config.value("architectures", Json()).dump().find("ForCTC") != std::string::npos;
}

std::shared_ptr<const Labels> labels_for_check(const Options& options, Labels::Kind kind) {
  if (options.labels.empty()) return nullptr;
  if (!options.verify) reject("--labels cannot go with --no-verify: nothing would be measured. Leave one out.");
  return std::make_shared<Labels>(options.labels, options.eval_data.empty() ? options.data : options.eval_data,
                                  options.text_column, kind);
}

}  // namespace

TaskCheck check_of_texts(const Options& options, const DataOptions& data, bool is_speech, Log& log) {
  TaskCheck check{.labels = labels_for_check(options, Labels::Kind::texts), .is_speech = is_speech};
  if (!options.verify) return check;
  std::string cause = "the model has neither tokenizer.json nor vocab.json. Name their place with --model-id.";
  try {
    check.detokenize = load_detokenizer(files_beside(data, log));
  } catch (const Error& error) {
    cause = error.what();
  }
  if (check.detokenize) {
    check.metric = &metric_named(is_speech || check.labels ? "wer" : "agreement");
    return check;
  }
  if (options.max_drop || check.labels) reject("--labels and --max-drop need the answers as text, but {}", cause);
  log.warn("The answers are not compared: {}", cause);
  return check;
}

TaskCheck recognize_task(const Model& model, const Options& options, const DataOptions& data, Log& log) {
  if (is_ctc_model(model, data, log)) return check_of_texts(options, data, /*is_speech=*/true, log);
  if (options.max_drop && options.labels.empty())
    reject("--max-drop needs --labels, unless the model writes text. Without labels, use --min-sqnr.");
  return {labels_for_check(options, Labels::Kind::classes)};
}

}  // namespace onnxquant
