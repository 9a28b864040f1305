#include "commands/recognize_task.h"

#include "base/json/json_file.h"
#include "data/sources/raw_data.h"
#include "evaluation/metrics/words.h"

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

}  // namespace

std::shared_ptr<const Labels> labels_for_check(const Options& options, Labels::Kind kind) {
  if (options.labels.empty()) return nullptr;
  if (!options.verify) reject("--labels cannot go with --no-verify: nothing would be measured. Leave one out.");
  return std::make_shared<Labels>(options.labels, options.eval_data.empty() ? options.data : options.eval_data,
                                  options.text_column, kind);
}

void recognize_task(const Model& model, const Options& options, StageOptions& stages, Log& log) {
  if (stages.decoder && (options.max_drop || !options.labels.empty()))
    reject("--labels and --max-drop do not apply to a language model. Use --max-kl.");
  if (!stages.decoder && is_ctc_model(model, stages.data, log)) {
    stages.final_output = [](const Feed& /*sample*/, std::span<const Tensor> outputs) {
      return root_probabilities(outputs.front());
    };
    stages.task = {labels_for_check(options, Labels::Kind::texts), load_detokenizer(files_beside(stages.data, log)),
                   /*is_speech=*/true};
    if (!stages.task.detokenize && (options.max_drop || stages.task.labels))
      reject("the word error rate needs the model's vocab.json or tokenizer.json. Name its place with --model-id.");
    return;
  }
  if (options.max_drop && options.labels.empty())
    reject("--max-drop needs --labels, unless the model writes text. Without labels, use --min-sqnr.");
  stages.task.labels = labels_for_check(options, Labels::Kind::classes);
}

}  // namespace onnxquant
