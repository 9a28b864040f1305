#include "commands/recognize.h"

#include "commands/choose_metric.h"
#include "commands/embedding_graph.h"
#include "data/sources/raw_data.h"
#include "data/tensors/tensor_files.h"
#include "data/text/text_file.h"
#include "data/text/text_samples.h"

namespace onnxquant {
namespace {

// Without a cache, the graph of a causal model looks like that of a masked one, so only the task or the config can
// tell.
bool is_said_to_be_causal(const DataOptions& data, Log& log) {
  if (!data.task.empty()) return true;
  const std::string classes = config_beside(data, log).value("architectures", Json()).dump();
  return classes.find("ForCausalLM") != std::string::npos || classes.find("LMHeadModel") != std::string::npos;
}

// Pixels that are stored as bytes are converted without scaling, which may not be what the application does.
bool are_raw_pixels(const Model& model, const DataOptions& data) {
  const auto input = find_image_input(fed_inputs(model.graph));
  return input && is_floating(input->info.type.element) && input->info.type.shape->size() == 4 &&
         holds_bytes(data.data, input->info);
}

bool has_cache_and_logits(const Model& model) {
  const std::vector<ValueInfo> inputs = fed_inputs(model.graph);
  return std::ranges::count(model.graph.outputs, "logits", &ValueInfo::name) > 0 &&
         std::ranges::count(inputs, TextInput::past, meaning_of) > 0;
}

bool takes_tokens(const Model& model) {
  return std::ranges::any_of(model.graph.inputs, [](const ValueInfo& input) {
    return input.name == "input_ids" || input.name == "inputs_embeds";
  });
}

}  // namespace

std::optional<Decoder> recognize_decoder(const Model& model, const Options& options, const DataOptions& data,
                                         Log& log) {
  const auto is_text = [](const std::filesystem::path& path) { return path.empty() || is_text_file(path); };
  const bool wants_text = !data.reader && is_text(data.data) && is_text(data.eval_data) && data.input.empty() &&
                          data.dim.empty() &&
                          (data.task.empty() || lower_case(data.task).starts_with("text-generation"));
  if (!wants_text || std::ranges::count(model.graph.outputs, "logits", &ValueInfo::name) == 0 || !takes_tokens(model))
    return std::nullopt;
  auto decoder = find_decoder(normalized(model, input_shapes_of(options)));
  if (decoder && decoder->find(InputRole::embedded) && !connect_embedding_graph(*decoder, data.origin.folder)) {
    const bool asks_for_text = !data.data.empty() || options.kv_cache || options.max_kl || options.sequence_length;
    if (!asks_for_text || !decoder->find(InputRole::cache)) return std::nullopt;
    reject(
        "This decoder takes 'inputs_embeds', so text reaches it only through the graph that makes those from "
        "'input_ids'.\nPut that graph beside it, with 'embed' in its name, or pass tensors as --data.");
  }
  if (!decoder || decoder->find(InputRole::cache)) return decoder;
  return !data.data.empty() && is_said_to_be_causal(data, log) ? decoder : std::nullopt;
}

Facts::Samples kind_of_samples(const Model& model, const Arguments& arguments, const DataOptions& data) {
  using enum Facts::Samples;
  const Options& options = arguments.options;
  if (data.data.empty()) return data.reader ? real : none;
  if (is_text_file(data.data)) return real;
  if (!names_format(options) && !arguments.choice.is_tuning && are_raw_pixels(model, data)) return guessed;
  if (is_tensor_file(data.data)) return real;
  return lacks_preprocessing(normalized(model, input_shapes_of(options)), data) ? guessed : real;
}

Facts gather_facts(const Model& model, const Arguments& arguments, const DataOptions& data, Log& log) {
  return {.samples = kind_of_samples(model, arguments, data),
          .is_from_folder = arguments.files.is_from_folder,
          .decoder = recognize_decoder(model, arguments.options, data, log),
          .predicts_tokens = has_cache_and_logits(model),
          .generates_waveform = generates_waveform(model),
          .has_own_metric = has_own_metric(model, data, log)};
}

}  // namespace onnxquant
