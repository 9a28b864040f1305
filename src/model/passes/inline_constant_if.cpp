// Before: y = If(condition), with a constant condition
// After:  the nodes of the branch that it takes, and y = Identity(the branch's output)

#include "model/passes/passes.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

struct Choice {
  const Node* node;
  const Graph* branch;
};

std::optional<Choice> match_constant_if(const Editor& editor, const Node& node) {
  const Tensor* condition = node.is("If") ? editor.constant(node.input(0)) : nullptr;
  if (!condition || condition->type() != ElementType::boolean || condition->size() != 1) return std::nullopt;
  const std::string_view taken = to_integers(*condition)[0] != 0 ? "then_branch" : "else_branch";
  for (const Attribute& attribute : node.attributes) {
    if (attribute.name != taken || attribute.body.empty()) continue;
    const Graph& branch = attribute.body.front();
    if (!node.outputs.empty() && branch.outputs.size() == node.outputs.size()) return Choice{&node, &branch};
  }
  return std::nullopt;
}

void splice_branch(Editor& editor, const Choice& choice) {
  const Graph& graph = editor.graph_of(*choice.node);
  const Node& place = editor.insert_before(*choice.node, {.op_type = "Identity"});
  editor.remove(*choice.node);
  for (const Initializer& stored : choice.branch->initializers) editor.define_constant(graph, stored);
  for (const Node& node : choice.branch->nodes) editor.insert_before(place, node);
  for (std::size_t index = 0; const std::string& output : choice.node->outputs) {
    const std::string& result = choice.branch->outputs[index++].name;
    if (!output.empty()) editor.insert_before(place, {.op_type = "Identity", .inputs = {result}, .outputs = {output}});
  }
  editor.remove(place);
}

}  // namespace

bool inline_constant_if(Editor& editor) { return rewrite_each(editor, match_constant_if, splice_branch); }

}  // namespace onnxquant
