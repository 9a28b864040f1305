#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "model/graph/check.h"

namespace onnxquant {

void check_nesting(const Graph& graph, std::size_t depth) {
  for (const Node& node : graph.nodes) {
    if (node.has_body() && depth == deepest_subgraph)
      fail("the subgraphs of '{}' are nested more than {} deep, which is the limit. Flatten the model's branches.",
           node.name, deepest_subgraph);
    for (const Attribute& attribute : node.attributes) {
      for (const Graph& body : attribute.body) check_nesting(body, depth + 1);
    }
  }
}

void check_sizes(const Graph& graph) {
  std::set<std::string_view> weights;
  for (const Initializer& weight : graph.initializers) weights.insert(weight.name);
  for (const auto* infos : {&graph.inputs, &graph.value_infos, &graph.outputs}) {
    for (const ValueInfo& info : *infos) {
      double values = 1;
      for (const Dim& dim : info.type.shape.value_or(std::vector<Dim>{}))
        values *= dim.is_fixed() ? static_cast<double>(dim.size) : 1;
      if (values > static_cast<double>(most_computed_values) && !weights.contains(info.name))
        fail(
            "the tensor '{}' of shape {} is over the limit of {} values. Export the model with smaller sizes, or see "
            "--input-shape.",
            info.name, to_string(*info.type.shape), most_computed_values);
    }
  }
}

}  // namespace onnxquant
