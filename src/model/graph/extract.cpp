#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/hash_map.h"
#include "model/graph/subgraphs.h"

namespace onnxquant {
namespace {

using Names = HashSet<std::string>;

// Returns every tensor of the main graph by name, with its declared type if it has one.
std::map<std::string, ValueInfo> tensors_of(const Graph& graph) {
  std::map<std::string, ValueInfo> tensors;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) tensors[name] = {.name = name};
  }
  tensors.erase("");
  for (const ValueInfo& info : graph.value_infos) {
    if (tensors.contains(info.name)) tensors[info.name] = info;
  }
  for (const Initializer& stored : graph.initializers)
    tensors[stored.name] = {.name = stored.name, .type = type_of(stored.tensor)};
  for (const ValueInfo& info : graph.outputs) tensors[info.name] = info;
  for (const ValueInfo& info : graph.inputs) tensors[info.name] = info;
  return tensors;
}

[[noreturn]] void reject_unknown(std::string_view flag, const std::string& name, const Graph& graph,
                                 const std::map<std::string, ValueInfo>& tensors) {
  for (const Node& node : graph.nodes) {
    if (node.name == name)
      reject("{}: '{}' is a node, not a tensor. It writes {}.", flag, name, quoted_list(node.outputs));
  }
  for (const Node* node : all_nodes(graph)) {
    if (std::ranges::count(node->outputs, name) > 0)
      reject("{}: '{}' lies inside an If, Loop or Scan. Only tensors of the main graph can be named.", flag, name);
  }
  constexpr std::size_t shown = 3;
  std::vector<std::string> near;
  std::vector<std::string> others;
  for (const auto& [known, info] : tensors) {
    const bool holds_it = near.size() + 1 < shown && lower_case(known).find(lower_case(name)) != std::string::npos;
    (holds_it ? near : others).push_back(known);
  }
  while (near.size() < shown && !others.empty()) std::erase(others, near.emplace_back(nearest(name, others)));
  reject("{}: the model has no tensor '{}'. The nearest are {}; quantize print --format nodes lists all.", flag, name,
         quoted_list(near));
}

std::vector<ValueInfo> look_up(std::string_view flag, std::span<const std::string> names, const Graph& graph,
                               const std::map<std::string, ValueInfo>& tensors) {
  std::vector<ValueInfo> infos;
  for (const std::string& name : names) {
    if (!tensors.contains(name)) reject_unknown(flag, name, graph, tensors);
    if (std::ranges::count(infos, name, &ValueInfo::name) > 0) reject("{}: '{}' stands twice.", flag, name);
    infos.push_back(tensors.at(name));
  }
  return infos;
}

struct Needed {
  Names tensors;
  HashSet<const Node*> nodes;
};

Needed trace_back(const Graph& graph, const std::vector<ValueInfo>& outputs, const Names& given) {
  HashMap<std::string_view, const Node*> producers;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) producers[name] = &node;
  }
  Needed needed;
  std::vector<std::string> open;
  std::ranges::transform(outputs, std::back_inserter(open), &ValueInfo::name);
  while (!open.empty()) {
    const std::string name = std::move(open.back());
    open.pop_back();
    const auto producer = producers.find(name);
    if (!needed.tensors.insert(name).second || given.contains(name) || producer == producers.end()) continue;
    if (needed.nodes.insert(producer->second).second)
      std::ranges::move(tensors_read(*producer->second), std::back_inserter(open));
  }
  return needed;
}

using Calls = std::set<std::pair<std::string, std::string>>;

void add_calls(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, Calls& calls) {
  for (const onnx::NodeProto& node : nodes) {
    calls.emplace(node.domain(), node.op_type());
    for (const onnx::AttributeProto& attribute : node.attribute()) add_calls(attribute.g().node(), calls);
  }
}

void drop_unused_functions(Model& model) {
  Calls calls;
  for (const Node* node : all_nodes(model.graph)) calls.emplace(node->domain, node->op_type);
  const auto follow = [&](const std::string& bytes) {
    onnx::FunctionProto function;
    const bool is_called = function.ParseFromString(bytes) && calls.contains({function.domain(), function.name()});
    if (is_called) add_calls(function.node(), calls);
    return is_called;
  };
  for (std::size_t known = 0; known != calls.size();) {
    known = calls.size();
    std::ranges::for_each(model.functions, follow);
  }
  std::erase_if(model.functions, std::not_fn(follow));
}

}  // namespace

Model extract(const Model& model, std::span<const std::string> inputs, std::span<const std::string> outputs) {
  const Graph& whole = model.graph;
  const auto tensors = tensors_of(whole);
  Model result = model;
  Graph& part = result.graph;
  part.inputs = inputs.empty() ? fed_inputs(whole) : look_up("--inputs", inputs, whole, tensors);
  if (!outputs.empty()) part.outputs = look_up("--outputs", outputs, whole, tensors);

  Names given;
  for (const ValueInfo& input : part.inputs) given.insert(input.name);
  const Needed needed = trace_back(whole, part.outputs, given);
  std::vector<std::string> missing;
  for (const ValueInfo& input : fed_inputs(whole)) {
    if (needed.tensors.contains(input.name) && !given.contains(input.name)) missing.push_back(input.name);
  }
  if (!missing.empty())
    reject("the outputs also depend on {}. Add that to --inputs, or each tensor by which it reaches them.",
           quoted_list(missing));

  Names computed;
  part.nodes.clear();
  for (const Node& node : whole.nodes) {
    if (!needed.nodes.contains(&node)) continue;
    // A node with several outputs may be needed although one of them is now an input.
    for (std::string& name : part.nodes.emplace_back(node).outputs) {
      while (given.contains(name) ||
             (name.ends_with("_unused") && !std::ranges::count(node.outputs, name) && tensors.contains(name)))
        name += "_unused";
      computed.insert(name);
    }
  }
  for (const ValueInfo& output : part.outputs) computed.erase(output.name);
  std::erase_if(part.value_infos, [&](const ValueInfo& info) { return !computed.contains(info.name); });
  std::erase_if(part.initializers, [&](const Initializer& stored) {
    return !needed.tensors.contains(stored.name) || given.contains(stored.name);
  });
  // Before IR 4, every initializer had to be an input too.
  result.ir_version = std::max<std::int64_t>(result.ir_version, 4);
  drop_unused_functions(result);
  return result;
}

}  // namespace onnxquant
