#include "model/ops/output_traits.h"

#include "model/graph/index.h"
#include "model/ops/operators.h"

namespace onnxquant {
namespace {

struct Ancestry : OutputTraits {
  bool follows_values = false;  // Whether the values of a graph input bear on the tensor's values.

  void inherit(const Ancestry& other) {
    follows_values |= other.follows_values;
    follows_weights |= other.follows_weights;
    has_predicted_size |= other.has_predicted_size;
    is_ranked |= other.is_ranked;
    list_lengths.insert(other.list_lengths.begin(), other.list_lengths.end());
  }
};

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
    }
    for (const Attribute& attribute : node->attributes) {
      for (const Graph& body : attribute.body) {
        for (const ValueInfo& output : body.outputs) own.inherit(known[output.name]);
      }
    }
    const Role role = role_of(*node);
    if (role == Role::reads_shape && !own.has_predicted_size) own = {};
    own.follows_weights |=
        role == Role::weighted || role == Role::recurrent || has(*node, Trait::integer_kernel) || !node->is_standard();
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
  for (const ValueInfo& output : model.graph.outputs)
    traits.push_back(static_cast<const OutputTraits&>(known[output.name]));
  return traits;
}

}  // namespace onnxquant
