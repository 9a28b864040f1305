#include "model/ops/output_traits.h"

#include "model/graph/default_inputs.h"
#include "model/graph/index.h"
#include "model/ops/answers.h"
#include "model/ops/operators.h"
#include "model/ops/state.h"

namespace onnxquant {
namespace {

struct Ancestry : OutputTraits {
  std::set<std::string> roundings;  // The results of the nodes before it that round a learned value.

  void inherit(const Ancestry& other) {
    follows_values |= other.follows_values;
    follows_weights |= other.follows_weights;
    has_predicted_size |= other.has_predicted_size;
    is_ranked |= other.is_ranked;
    list_lengths.insert(other.list_lengths.begin(), other.list_lengths.end());
    roundings.insert(other.roundings.begin(), other.roundings.end());
    rounded_sizes.insert(other.rounded_sizes.begin(), other.rounded_sizes.end());
  }
};

bool rounds_to_integer(const Node& node) { return node.is("Ceil") || node.is("Round") || node.is("Floor"); }

// Returns the `k` of a TopK if it is fixed. It was an attribute before opset 10.
std::optional<std::int64_t> fixed_list_length(const GraphIndex& index, const Node& node) {
  if (const auto* length = node.find<std::int64_t>("k")) return *length;
  const Tensor* length = index.constant(node.input(1));
  if (!length || length->type() != ElementType::int64 || length->size() != 1) return std::nullopt;
  return length->values<std::int64_t>()[0];
}

}  // namespace

std::vector<OutputTraits> output_traits(const Model& model) {
  const GraphIndex index(model);
  HashMap<std::string, Ancestry> known;
  for_each_graph(model.graph, [&](const Graph& graph) {
    for (const ValueInfo& input : graph.inputs) known[input.name].follows_values = !index.constant(input.name);
  });
  for (const Node* node : all_nodes(model.graph)) {
    Ancestry own;
    for (std::size_t input = 0; input < node->inputs.size(); ++input) {
      const Ancestry& read = known[node->input(input)];
      own.inherit(read);
      const bool decides_size =
          has(*node, Trait::sized_by_inputs) || (input > 0 && has(*node, Trait::sized_by_parameters));
      own.has_predicted_size |= decides_size && read.follows_values;
      if (decides_size) own.rounded_sizes.insert(read.roundings.begin(), read.roundings.end());
    }
    for (const Attribute& attribute : node->attributes) {
      for (const Graph& body : attribute.body) {
        for (const ValueInfo& output : body.outputs) own.inherit(known[output.name]);
      }
    }
    const Role role = role_of(*node);
    if (role == Role::reads_shape && !own.has_predicted_size) own = {};
    own.follows_weights |= role == Role::weighted || role == Role::recurrent || has(*node, Trait::integer_kernel) ||
                           (!node->is_standard() && !is_default_input(*node));
    // A model that is trained or stored with rounding has it in every layer, and only the last one makes a size.
    if (rounds_to_integer(*node) && own.follows_weights) own.roundings = {node->output(0)};
    if (has(*node, Trait::ranks_rows)) {
      own.is_ranked = true;
      if (const auto length = fixed_list_length(index, *node)) own.list_lengths.insert(*length);
    }
    for (const std::string& name : node->outputs) {
      if (!name.empty()) known[name] = own;
    }
  }
  std::vector<OutputTraits> traits;
  traits.reserve(model.graph.outputs.size());
  const HashSet<std::string> probabilities = find_probabilities(index);
  const std::vector<StatePair> state = find_state(index);
  for (const ValueInfo& output : model.graph.outputs) {
    OutputTraits& own = traits.emplace_back(static_cast<const OutputTraits&>(known[output.name]));
    own.has_probabilities = probabilities.contains(output.name);
    own.are_logits = output.name.ends_with("logits");
    if (const auto pair = std::ranges::find(state, output.name, &StatePair::output); pair != state.end())
      own.fed_back_as = pair->input;
  }
  return traits;
}

bool generates_waveform(const Model& model) {
  constexpr double fewest_samples_per_frame = 64;
  double stretch = 1;
  for (const Node* node : all_nodes(model.graph)) {
    Shape strides = has(*node, Trait::transposed_convolution) ? node->integers("strides") : Shape{};
    Shape kernel = node->integers("kernel_shape");
    std::erase(strides, 1);
    std::erase(kernel, 1);
    if (strides.size() == 1 && kernel.size() <= 1) stretch *= static_cast<double>(strides[0]);
  }
  return stretch >= fewest_samples_per_frame;
}

std::set<std::string> rounded_sizes(const Model& model) {
  std::set<std::string> all;
  if (std::ranges::none_of(model.graph.nodes, rounds_to_integer)) return all;
  for (OutputTraits& output : output_traits(model)) all.merge(output.rounded_sizes);
  return all;
}

}  // namespace onnxquant
