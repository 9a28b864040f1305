// Before: y = Identity(x); or a Dropout outside training, a Cast to x's own type, or a Pad by nothing
// After:  the readers of y read x. Where y is an output, x's producer writes y instead

#include "model/passes/passes.h"

namespace onnxquant {
namespace {

bool is_all_zero(const Tensor* tensor) {
  return tensor && tensor->type() != ElementType::string &&
         std::ranges::all_of(tensor->data().bytes(), [](std::byte byte) { return byte == std::byte{0}; });
}

bool changes_nothing(const Editor& editor, const Node& node) {
  if (node.is("Dropout")) {
    return !editor.is_used(node.output(1)) && (node.input(2).empty() || is_all_zero(editor.constant(node.input(2))));
  }
  if (node.is("Cast")) return node.integer("to", -1) == static_cast<std::int64_t>(editor.type(node.input(0)).element);
  if (node.is("Pad")) return is_all_zero(editor.constant(node.input(1)));
  return node.is("Identity");
}

const Node* match_identity(const Editor& editor, const Node& node) {
  if (node.input(0).empty() || node.output(0).empty() || !changes_nothing(editor, node)) return nullptr;
  if (!editor.is_output(node.output(0))) return &node;
  const Node* producer = editor.producer(node.input(0));
  const bool can_take_name =
      producer && &editor.graph_of(*producer) == &editor.graph_of(node) && !editor.is_output(node.input(0));
  return can_take_name ? &node : nullptr;
}

void bypass(Editor& editor, const Node& node) {
  const std::string& input = node.input(0);
  const std::string& output = node.output(0);
  editor.remove(node);
  if (!editor.is_output(output)) {
    editor.redirect_uses(output, input);
    return;
  }
  editor.rename_result(input, output);
  editor.redirect_uses(input, output);
}

}  // namespace

bool drop_identities(Editor& editor) { return rewrite_each(editor, match_identity, bypass); }

}  // namespace onnxquant
