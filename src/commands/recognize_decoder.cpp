#include "commands/recognize_decoder.h"

#include "base/json/json_file.h"
#include "data/sources/raw_data.h"
#include "data/text/text_file.h"

namespace onnxquant {
namespace {

// Without a cache, the graph of a causal model looks like that of a masked one, so only the task or the config can
// tell.
bool is_said_to_be_causal(const DataOptions& data, Log& log) {
  if (!data.task.empty()) return true;
  const auto path = files_beside(data, log)("config.json");
  const Json config = path ? read_json(*path) : Json();
  const std::string classes = config.is_object() ? config.value("architectures", Json()).dump() : "";
  return classes.find("ForCausalLM") != std::string::npos || classes.find("LMHeadModel") != std::string::npos;
}

}  // namespace

std::optional<Decoder> recognize_decoder(const Model& model, const Options& options, const DataOptions& data,
                                         Log& log) {
  const auto is_text = [](const std::filesystem::path& path) { return path.empty() || is_text_file(path); };
  const bool wants_text = !data.reader && is_text(data.data) && is_text(data.eval_data) && data.input.empty() &&
                          data.dim.empty() &&
                          (data.task.empty() || lower_case(data.task).starts_with("text-generation"));
  if (!wants_text || std::ranges::count(model.graph.outputs, "logits", &ValueInfo::name) == 0 ||
      std::ranges::count(model.graph.inputs, "input_ids", &ValueInfo::name) == 0)
    return std::nullopt;
  auto decoder = find_decoder(normalized(model, input_shapes_of(options)));
  if (!decoder || decoder->find(InputRole::cache)) return decoder;
  return !data.data.empty() && is_said_to_be_causal(data, log) ? decoder : std::nullopt;
}

}  // namespace onnxquant
