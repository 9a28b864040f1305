// Before: subgraphs that reuse tensor names; nodes without a name, or with another's; initializers listed as inputs
// After:  each tensor and node has a name of its own, and the inputs are what a caller feeds
// The main graph's tensors are never renamed.

#include "base/error.h"
#include "model/graph/exported_form.h"
#include "model/ops/operators.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

// Hands out each name once. A generated name avoids all reserved names, even those that are not claimed yet.
class Names {
 public:
  void reserve(const std::string& name) { reserved_.insert(name); }

  std::string claim(const std::string& name) { return claimed_.insert(name).second ? name : numbered(name); }

  std::string numbered(const std::string& stem) {
    while (true) {
      std::string name = fmt::format("{}_{}", stem, counts_[stem]++);
      if (!reserved_.contains(name) && claimed_.insert(name).second) return name;
    }
  }

 private:
  HashSet<std::string> reserved_;
  HashSet<std::string> claimed_;
  HashMap<std::string, std::size_t> counts_;
};

template <typename Visit>
void for_each_definition(Graph& graph, const Visit& visit) {
  for (ValueInfo& input : graph.inputs) visit(input.name);
  for (Initializer& stored : graph.initializers) visit(stored.name);
  for (Node& node : graph.nodes) {
    for (std::string& output : node.outputs) {
      if (!output.empty()) visit(output);
    }
  }
}

using Renames = HashMap<std::string, std::string>;

// `is_read_by_name` says that the graph's owner finds its inputs and outputs by their names; see `exported_form`.
void rename_tensors(Graph& graph, Renames renames, Names& names, bool is_read_by_name) {
  HashSet<std::string> interface;
  for (const auto* infos : {&graph.inputs, &graph.outputs}) {
    for (const ValueInfo& info : *infos) interface.insert(is_read_by_name ? info.name : "");
  }
  HashSet<std::string> defined;
  for_each_definition(graph, [&](std::string& name) {
    if (!defined.insert(name).second) fail("the model is not valid: the tensor '{}' is defined twice.", name);
    std::string unique = names.claim(name);
    if (unique != name && interface.contains(name)) unique = names.numbered(name + std::string(scoped_name_mark));
    if (unique != name) renames[name] = unique;
    name = std::move(unique);
  });
  const auto follow = [&](std::string& name) {
    if (const auto found = renames.find(name); found != renames.end()) name = found->second;
  };
  for (ValueInfo& info : graph.outputs) follow(info.name);
  for (ValueInfo& info : graph.value_infos) follow(info.name);
  for (Node& node : graph.nodes) {
    for (std::string& input : node.inputs) follow(input);
    for (Attribute& attribute : node.attributes) {
      for (Graph& body : attribute.body) rename_tensors(body, renames, names, node.domain == runtime_domain);
    }
  }
}

}  // namespace

void normalize_names(Model& model) {
  Names tensors;
  Names nodes;
  // Before IR 4, every initializer had to be an input too.
  model.ir_version = std::max<std::int64_t>(model.ir_version, 4);
  for_each_graph(model.graph, [&](Graph& graph) {
    graph.inputs = fed_inputs(graph);
    for_each_definition(graph, [&](const std::string& name) { tensors.reserve(name); });
    for (const Node& node : graph.nodes) nodes.reserve(node.name);
  });
  rename_tensors(model.graph, {}, tensors, /*is_read_by_name=*/false);
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes)
      node.name = node.name.empty() ? nodes.numbered(node.op_type) : nodes.claim(node.name);
  });
}

}  // namespace onnxquant
