#include "commands/embedding_graph.h"

#include <fmt/ranges.h>

#include "data/sources/export_folder.h"
#include "model/graph/load.h"
#include "model/tensor/convert.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

bool embeds_for(const Model& model, const Decoder& decoder) {
  const auto is_given = [&](const Decoder::Slot& slot) {
    return slot.role != InputRole::embedded ||
           std::ranges::count(model.graph.outputs, slot.info.name, &ValueInfo::name) > 0;
  };
  return std::ranges::count(fed_inputs(model.graph), InputRole::ids, role_of_input) == 1 &&
         std::ranges::all_of(decoder.inputs, is_given);
}

Shape empty_shape(const ValueInfo& input) {
  Shape shape;
  for (const Dim& dim : input.type.shape.value_or(std::vector<Dim>(1))) shape.push_back(dim.is_fixed() ? dim.size : 0);
  return shape;
}

Tensor empty_input(const ValueInfo& input) {
  Shape shape = empty_shape(input);
  const std::vector<double> zeros(element_count(shape));
  return from_doubles(input.type.element, std::move(shape), zeros);
}

std::function<Feed(const Tensor&)> embedder_of(const Model& model, const std::string& name) {
  const auto session = std::make_shared<const Session>(model, SessionOptions{.borrows_weights = true, .label = name});
  return [session, inputs = fed_inputs(model.graph), outputs = names_of(model.graph.outputs)](const Tensor& ids) {
    Feed feed;
    for (const ValueInfo& input : inputs)
      feed[input.name] = role_of_input(input) == InputRole::ids ? convert(ids, input.type.element) : empty_input(input);
    Feed embedded;
    for (std::size_t at = 0; Tensor& output : session->run(feed)) embedded[outputs[at++]] = std::move(output);
    return embedded;
  };
}

}  // namespace

std::vector<std::string> empty_inputs_of_embedding(const Signature& graph) {
  std::vector<std::string> specs;
  if (std::ranges::count(graph.outputs, "inputs_embeds") == 0 ||
      std::ranges::count(graph.inputs, InputRole::ids, role_of_input) != 1)
    return specs;
  for (const ValueInfo& input : graph.inputs) {
    if (role_of_input(input) != InputRole::ids)
      specs.push_back(fmt::format("{}=({}):zeros", input.name, fmt::join(empty_shape(input), ",")));
  }
  return specs;
}

bool connect_embedding_graph(Decoder& decoder, const std::filesystem::path& folder) {
  for (const std::filesystem::path& name : embedding_graphs_in(folder)) {
    const Model model = load_model(folder / name).model;
    if (!embeds_for(model, decoder)) continue;
    decoder.embed = embedder_of(model, name.string());
    return true;
  }
  return false;
}

}  // namespace onnxquant
