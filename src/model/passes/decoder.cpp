#include "model/passes/decoder.h"

#include "base/formatting/text.h"
#include "model/ops/attention.h"
#include "model/ops/matrices.h"
#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// A language model takes nothing from an encoder, and has none in its own graph.
std::optional<InputRole> role_in_language_model(const ValueInfo& input) {
  const auto role = role_of_input(input);
  if (!role || role == InputRole::cross_cache || role == InputRole::from_encoder || input.name.starts_with("decoder_"))
    return std::nullopt;
  // A model that also reads images has positions on several axes, which are the same for text.
  const std::vector<Dim>& dims = *input.type.shape;
  const bool has_axes = role == InputRole::positions && dims.size() == 3 && dims[0].is_fixed();
  return role == InputRole::cache || role == InputRole::embedded || has_axes || dims.size() <= 2 ? role : std::nullopt;
}

std::optional<std::size_t> output_named(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.outputs, name, &ValueInfo::name);
  return found == graph.outputs.end() ? std::nullopt : std::optional<std::size_t>(found - graph.outputs.begin());
}

// Infers shapes on first use, since most exports declare all that is needed.
class InferredSizes {
 public:
  explicit InferredSizes(const Model& model) : model_(&model) {}

  std::optional<std::int64_t> of(const std::string& tensor, std::size_t axis) {
    if (!shapes_) shapes_ = infer_symbolic_shapes(*model_, InputSizes::named);
    const auto found = shapes_->find(tensor);
    if (found == shapes_->end() || !found->second.shape || axis >= found->second.shape->size()) return std::nullopt;
    return (*found->second.shape)[axis].constant();
  }

 private:
  const Model* model_;
  std::optional<SymbolicShapes> shapes_;
};

constexpr std::string_view windowed_cache = "sliding_window_cache";

// Returns the lengths of the caches that do not grow, by their names.
std::map<std::string, std::int64_t> window_capacities(const Graph& graph) {
  std::map<std::string, std::int64_t> capacities;
  for (const Node* node : all_nodes(graph)) {
    if (node->integer(windowed_cache, 0) == 0) continue;
    for (const std::string& name : node->inputs)
      capacities[name] = std::max<std::int64_t>(node->integer("local_window_size", 0), 0);
  }
  return capacities;
}

// Fills in a cache's slot. Returns false unless it has an output, and keys or values have one open axis besides that of
// the batch.
bool describe_cache(const Graph& graph, InferredSizes& sizes, Decoder::Slot& slot) {
  const std::string& name = slot.info.name;
  const std::string_view stem = name.starts_with("past_key_values") ? "past_key_values" : "past";
  const auto present = output_named(graph, "present" + name.substr(stem.size()));
  const std::vector<Dim>& dims = *slot.info.type.shape;
  if (!present || lower_case(dims[0].name).find("head") != std::string::npos) return false;
  slot.present = *present;
  slot.batch_axis = dims.size() > 4 ? 1 : 0;
  std::vector<std::size_t> open;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    slot.empty_shape.push_back(std::max<std::int64_t>(dims[axis].size, 0));
    if (!dims[axis].is_fixed() && axis != slot.batch_axis) open.push_back(axis);
  }
  if (open.size() > 1) {
    std::erase_if(open, [&](std::size_t axis) {
      slot.empty_shape[axis] = sizes.of(graph.outputs[*present].name, axis).value_or(0);
      return slot.empty_shape[axis] > 0;
    });
  }
  const bool may_be_state = !name.ends_with("key") && !name.ends_with("value") && dims.size() < 5;
  return open.size() == 1 || (open.empty() && may_be_state);
}

void find_limits(const Model& model, Decoder& decoder) {
  // A shorter table is one of token types or the like.
  constexpr std::size_t fewest_positions = 9;
  const GraphIndex index(model);
  const auto limit = [](std::optional<std::size_t>& most, std::size_t rows) {
    most = std::min(most.value_or(rows), rows);
  };
  for (const Node* node : all_nodes(model.graph)) {
    if (const auto table = has(*node, Trait::looks_up) ? matrix_of(index, *node) : std::nullopt) {
      if (decoder.holds_ids(index, node->input(1))) {
        limit(decoder.vocabulary, table->outputs());
        decoder.has_half_weights = is_half(table->type);
      } else if (table->outputs() >= fewest_positions) {
        limit(decoder.most_positions, table->outputs());
      }
    }
    for (const std::string& name : node->inputs) {
      const Tensor* table = has(*node, Trait::takes_positions) ? index.constant(name) : nullptr;
      if (table && table->rank() == 2 && table->shape()[0] > 1)
        limit(decoder.most_positions, static_cast<std::size_t>(table->shape()[0]));
    }
  }
}

Tensor filled(ElementType type, Shape shape, double value) {
  const std::vector values(element_count(shape), value);
  return from_doubles(type, std::move(shape), values);
}

}  // namespace

const Decoder::Slot* Decoder::find(InputRole role) const {
  const auto found = std::ranges::find(inputs, role, &Slot::role);
  return found == inputs.end() ? nullptr : &*found;
}

std::size_t Decoder::head_size_of(const std::string& cache) const {
  for (const Slot& slot : inputs) {
    if (slot.role == InputRole::cache && slot.info.name == cache)
      return static_cast<std::size_t>(slot.empty_shape.back());
  }
  return 0;
}

bool Decoder::holds_ids(const GraphIndex& index, const std::string& tensor) const {
  if (!find(InputRole::ids)) return false;
  std::vector open{tensor};
  for (HashSet<std::string> seen; !open.empty();) {
    const std::string name = origin_of(index, open.back());
    open.pop_back();
    if (name == find(InputRole::ids)->info.name) return true;
    const Node* node = seen.insert(name).second ? index.producer(name) : nullptr;
    if (node && (role_of(*node) == Role::clamps || node->is("Max") || node->is("Min") || node->is("Where")))
      open.insert(open.end(), node->inputs.begin() + (node->is("Where") && !node->inputs.empty() ? 1 : 0),
                  node->inputs.end());
  }
  return false;
}

Decoder Decoder::in_float32() const {
  Decoder wide = *this;
  for (Slot& slot : wide.inputs) {
    if (is_half(slot.info.type.element)) slot.info.type.element = ElementType::float32;
  }
  return wide;
}

Feed Decoder::feed(std::span<const std::int64_t> tokens, std::size_t batch, std::size_t past,
                   std::span<const Tensor> outputs) const {
  const auto rows = static_cast<std::int64_t>(batch);
  const std::int64_t length = std::ssize(tokens) / rows;
  const auto start = static_cast<std::int64_t>(past);
  const Feed embedded = embed ? embed(from_integers(ElementType::int64, {rows, length}, tokens)) : Feed{};
  const auto value_of = [&](const Slot& slot) {
    const ElementType type = slot.info.type.element;
    const std::size_t rank = slot.info.type.shape->size();
    Shape shape = rank == 2 ? Shape{rows, length} : Shape(rank, slot.role == InputRole::positions ? length : 1);
    if (rank == 3 && slot.role == InputRole::positions) shape = {slot.info.type.shape->front().size, rows, length};
    switch (slot.role) {
      case InputRole::ids:
        return from_integers(type, shape, tokens);
      case InputRole::embedded:
        return convert(embedded.at(slot.info.name), type);
      case InputRole::mask:
        return filled(type, {rows, start + length}, 1);
      case InputRole::cross_cache:
      case InputRole::from_encoder:
      case InputRole::zeros:
        return filled(type, shape, 0);
      case InputRole::cache_switch:
        return filled(type, shape, past > 0 ? 1 : 0);
      case InputRole::cache:
        if (past > 0 && !outputs.empty()) return outputs[slot.present];
        shape = slot.empty_shape;
        shape[slot.batch_axis] = rows;
        std::ranges::replace(shape, 0, slot.capacity > 0 ? slot.capacity : start);
        return filled(type, shape, 0);
      case InputRole::positions:
        break;
    }
    std::vector<double> positions(element_count(shape));
    for (std::int64_t at = 0; double& position : positions) position = static_cast<double>(start + (at++ % length));
    return from_doubles(type, shape, positions);
  };
  Feed values;
  for (const Slot& slot : inputs) values[slot.info.name] = value_of(slot);
  return values;
}

std::optional<Decoder> find_decoder(const Model& model) {
  const auto logits = output_named(model.graph, "logits");
  if (!logits) return std::nullopt;
  const ValueType& scores = model.graph.outputs[*logits].type;
  if (!is_floating(scores.element) || (scores.shape && scores.shape->size() != 3)) return std::nullopt;
  Decoder decoder{.logits = *logits};
  InferredSizes sizes(model);
  auto capacities = window_capacities(model.graph);
  for (const ValueInfo& input : model.graph.inputs) {
    const auto role = role_in_language_model(input);
    if (!role) return std::nullopt;
    Decoder::Slot& slot =
        decoder.inputs.emplace_back(Decoder::Slot{.role = *role, .info = input, .capacity = capacities[input.name]});
    if (role == InputRole::cache && !describe_cache(model.graph, sizes, slot)) return std::nullopt;
  }
  const Decoder::Slot* ids = decoder.find(InputRole::ids);
  if (ids && (ids->info.type.shape->size() != 2 || !is_integer(ids->info.type.element))) return std::nullopt;
  const Decoder::Slot* tokens = ids ? ids : decoder.find(InputRole::embedded);
  if (!tokens) return std::nullopt;
  const std::vector<Dim>& dims = *tokens->info.type.shape;
  if (dims.size() < 2 || dims[0].size > 1 || dims[1].is_fixed()) return std::nullopt;
  if (!ids) {
    decoder.has_half_weights = is_half(tokens->info.type.element);
    if (scores.shape && scores.shape->back().size > 0) decoder.vocabulary = scores.shape->back().size;
  }
  find_limits(model, decoder);
  decoder.has_cached_attention = !find_cached_attentions(GraphIndex(model)).empty();
  return decoder;
}

void fix_cache_widths(Model& model) {
  const auto decoder = find_decoder(model);
  for (std::size_t at = 0; decoder && at < decoder->inputs.size(); ++at) {
    for (std::size_t axis = 0; const std::int64_t size : decoder->inputs[at].empty_shape) {
      Dim& dim = (*model.graph.inputs[at].type.shape)[axis++];
      if (size > 0) dim = {.size = size};
    }
  }
}

Model first_step_of(Model model, const Decoder& decoder) {
  for_each_graph(model.graph, [](Graph& graph) {
    for (Node& node : graph.nodes)
      std::erase_if(node.attributes, [](const Attribute& own) { return own.name == windowed_cache; });
  });
  const Decoder::Slot* flag = decoder.find(InputRole::cache_switch);
  if (!flag) return model;
  std::erase_if(model.graph.inputs, [&](const ValueInfo& input) { return input.name == flag->info.name; });
  model.graph.initializers.push_back({.name = flag->info.name, .tensor = filled(flag->info.type.element, {1}, 0)});
  {
    Editor editor(model);
    inline_constant_if(editor);
  }
  return model;
}

}  // namespace onnxquant
