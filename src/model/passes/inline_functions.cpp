// Before: y = Block(x, w), with a model-local function Block
// After:  the nodes of Block's body, each named `<call>/<node>`
// ONNX's inliner ignores the defaults of a function's attributes. So calls are inlined one level at a time, and each
// gets its defaults first.

#include <onnx/inliner/inliner.h>

#include <tuple>

#include "base/error.h"
#include "base/limits.h"
#include "model/graph/check.h"
#include "model/graph/proto.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

// This prefix on an operator type hides a nested call from the inliner until the next round.
constexpr std::string_view later = "later:";

constexpr std::string_view call_mark = "onnxquant:call";

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Functions = std::map<std::tuple<std::string, std::string, std::string>, onnx::FunctionProto>;

void for_each_node(Nodes& nodes, const std::function<void(onnx::NodeProto&)>& visit) {
  for (onnx::NodeProto& node : nodes) {
    visit(node);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) for_each_node(*attribute.mutable_g()->mutable_node(), visit);
    }
  }
}

const onnx::FunctionProto* callee(const Functions& functions, const onnx::NodeProto& node) {
  const auto found = functions.find({node.domain(), node.op_type(), node.overload()});
  return found == functions.end() ? nullptr : &found->second;
}

Functions with_hidden_calls(const onnx::ModelProto& model) {
  Functions functions;
  for (const onnx::FunctionProto& function : model.functions()) {
    functions[{function.domain(), function.name(), function.overload()}] = function;
  }
  for (auto& [name, function] : functions) {
    for_each_node(*function.mutable_node(), [&](onnx::NodeProto& node) {
      if (callee(functions, node)) node.mutable_op_type()->insert(0, later);
    });
  }
  return functions;
}

// Unhides the calls in the graph, and gives them their default attributes. Returns whether there is any call.
bool expose_calls(onnx::GraphProto& graph, const Functions& functions) {
  bool found = false;
  for_each_node(*graph.mutable_node(), [&](onnx::NodeProto& node) {
    if (node.op_type().starts_with(later)) node.mutable_op_type()->erase(0, later.size());
    const onnx::FunctionProto* function = callee(functions, node);
    if (function == nullptr) return;
    found = true;
    for (const onnx::AttributeProto& fallback : function->attribute_proto()) {
      const auto is_it = [&](const onnx::AttributeProto& given) { return given.name() == fallback.name(); };
      if (std::ranges::none_of(node.attribute(), is_it)) *node.add_attribute() = fallback;
    }
  });
  return found;
}

// Puts a marker node before and after each named call, to show afterwards which nodes the inliner put in its place.
void mark_calls(Nodes& nodes, const Functions& functions) {
  Nodes marked;
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) mark_calls(*attribute.mutable_g()->mutable_node(), functions);
    }
    onnx::NodeProto mark;
    mark.set_op_type(std::string(call_mark));
    mark.set_name(node.name());
    const bool is_named_call = callee(functions, node) && !node.name().empty();
    if (is_named_call) *marked.Add() = mark;
    *marked.Add() = std::move(node);
    mark.clear_name();
    if (is_named_call) *marked.Add() = mark;
  }
  nodes.Swap(&marked);
}

void name_after_calls(Nodes& nodes, const std::string& outer_call) {
  Nodes kept;
  std::string call = outer_call;
  for (onnx::NodeProto& node : nodes) {
    if (node.op_type() == call_mark) {
      call = node.name();
      continue;
    }
    // The inliner ends each name in two underscores and a number.
    const std::string_view type =
        std::string_view(node.op_type()).substr(node.op_type().starts_with(later) ? later.size() : 0);
    if (!call.empty())
      node.set_name(fmt::format(
          "{}/{}", call, node.name().empty() ? std::string(type) : node.name().substr(0, node.name().rfind("__"))));
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) name_after_calls(*attribute.mutable_g()->mutable_node(), call);
    }
    *kept.Add() = std::move(node);
  }
  nodes.Swap(&kept);
}

void check_call_depth(std::size_t depth) {
  if (depth == deepest_function_call)
    fail("the model's local functions call each other without end, or past the limit of {} levels.", depth);
}

// Counts the nodes that inlining would produce, since calls that double at each level would exhaust memory.
class Expansion {
 public:
  explicit Expansion(Functions functions) : functions_(std::move(functions)) {}

  std::size_t count(Nodes& nodes, std::size_t depth = 0) {
    check_call_depth(depth);
    std::size_t total = 0;
    for_each_node(nodes, [&](onnx::NodeProto& node) {
      const std::string type = node.op_type().substr(node.op_type().starts_with(later) ? later.size() : 0);
      const auto found = functions_.find({node.domain(), type, node.overload()});
      if (found != functions_.end() && !known_.contains(&found->second)) {
        const std::size_t inside = count(*found->second.mutable_node(), depth + 1);
        known_[&found->second] = std::max<std::size_t>(inside, 1);
      }
      total += found == functions_.end() ? 1 : known_.at(&found->second);
      if (total > most_inlined_nodes)
        fail("the model's local functions expand past the limit of {} nodes.", most_inlined_nodes);
    });
    return total;
  }

 private:
  Functions functions_;
  std::map<const onnx::FunctionProto*, std::size_t> known_;
};

// A body may use a domain that only its function imports.
void import_domains(onnx::ModelProto& model, const Functions& functions) {
  for (const auto& [name, function] : functions) {
    for (const onnx::OperatorSetIdProto& opset : function.opset_import()) {
      const auto is_it = [&](const onnx::OperatorSetIdProto& known) { return known.domain() == opset.domain(); };
      if (std::ranges::none_of(model.opset_import(), is_it)) *model.add_opset_import() = opset;
    }
  }
}

}  // namespace

void inline_functions(Model& model) {
  if (model.functions.empty()) return;
  HiddenWeights weights;
  onnx::ModelProto proto = weights.hide(model);
  const Functions functions = with_hidden_calls(proto);
  import_domains(proto, functions);
  Expansion(functions).count(*proto.mutable_graph()->mutable_node());
  for (std::size_t depth = 0; expose_calls(*proto.mutable_graph(), functions); ++depth) {
    check_call_depth(depth);
    proto.clear_functions();
    for (const auto& [name, function] : functions) *proto.add_functions() = function;
    mark_calls(*proto.mutable_graph()->mutable_node(), functions);
    const auto error = catch_onnx_error([&] { onnx::inliner::InlineLocalFunctions(proto, /*convert_version=*/true); });
    if (error) fail("the model's local functions cannot be inlined: {}", *error);
    name_after_calls(*proto.mutable_graph()->mutable_node(), "");
  }
  proto.clear_functions();
  model = weights.restore(proto);
}

}  // namespace onnxquant
