#include "commands/gather_facts.h"

#include "commands/recognize_decoder.h"
#include "data/sources/raw_data.h"
#include "data/tensors/tensor_files.h"
#include "data/text/text_file.h"
#include "data/text/text_samples.h"

namespace onnxquant {
namespace {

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

}  // namespace

Facts::Samples kind_of_samples(const Model& model, const Options& options, const DataOptions& data) {
  using enum Facts::Samples;
  if (data.data.empty()) return data.reader ? real : none;
  if (is_text_file(data.data)) return real;
  if (!names_format(options) && are_raw_pixels(model, data)) return guessed;
  if (is_tensor_file(data.data)) return real;
  return lacks_preprocessing(normalized(model, input_shapes_of(options)), data) ? guessed : real;
}

Facts gather_facts(const Model& model, const Arguments& arguments, const DataOptions& data, Log& log) {
  return {.samples = kind_of_samples(model, arguments.options, data),
          .is_from_folder = arguments.files.is_from_folder,
          .decoder = recognize_decoder(model, arguments.options, data, log),
          .predicts_tokens = has_cache_and_logits(model),
          .generates_waveform = generates_waveform(model)};
}

}  // namespace onnxquant
