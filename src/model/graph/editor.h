#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// Changes a model and keeps its index up to date. References to nodes, even removed ones, stay valid for the life of
/// the editor. New nodes go where the caller says, so the caller must keep the order topological.
class Editor : public GraphIndex {
 public:
  explicit Editor(Model& model);

  /// Reserves and returns an unused tensor name, which is `hint`, or `hint` with a number appended.
  std::string fresh_name(const std::string& hint);

  /// These insert `node` next to `anchor`. A node without a name is named after its first output and its operator.
  const Node& insert_before(const Node& anchor, Node node);
  const Node& insert_after(const Node& anchor, Node node);
  /// Inserts `node` before `anchor` with one output under a fresh name, which it returns.
  std::string compute_before(const Node& anchor, Node node, const std::string& hint);
  const Node& prepend(const Graph& graph, Node node);

  /// Overwrites `node` with `replacement`, so its position in the graph and its address stay the same.
  void replace(const Node& node, Node replacement);
  void remove(const Node& node);

  void set_input(const Node& node, std::size_t index, const std::string& name);
  /// Makes the producer of `from` write `to` instead. Readers of `from` are left as they are.
  void rename_result(std::string from, const std::string& to);
  /// Makes every node that reads `from` read `to`. Graph outputs keep their names.
  void redirect_uses(const std::string& from, const std::string& to);

  /// Adds an initializer under a fresh name, which it returns.
  std::string add_constant(const Graph& graph, const std::string& hint, Tensor tensor);
  /// Adds an initializer under its own name, which nothing else in the model may define at that time.
  void define_constant(const Graph& graph, Initializer initializer);
  /// Gives input `index` of `node` a new constant value. The old name is kept if nothing else reads it.
  void set_constant_input(const Node& node, std::size_t index, const std::string& hint, Tensor tensor);
  void replace_constant(const std::string& name, Tensor tensor);
  /// Removes `node`, and makes its outputs constants.
  void replace_with_constants(const Node& node, std::vector<Tensor> values);
  /// Frees the data of a constant that nothing reads any more. `drop_dead_nodes` later removes the empty initializer.
  void release_if_unused(const std::string& name);

  void declare_type(const Graph& graph, const std::string& name, const ValueType& type);
  /// Adds an opset import for `domain`. If the model already imports the domain, its version is kept.
  void import_domain(std::string_view domain, std::int64_t version);

 private:
  using Position = std::list<Node>::iterator;

  void record_positions(Graph& graph);
  void record_bodies(Node& node);
  const Node& insert(const Graph& graph, std::list<Node>::const_iterator before, Node node);

  HashMap<const Node*, Position> positions_;
  HashMap<std::string, int> next_suffix_;
  std::list<Node> removed_;
};

/// Calls `match(editor, node)` on each node, and `rewrite(editor, *found)` whenever that returns a match. Returns
/// whether anything was rewritten.
template <typename Match, typename Rewrite>
bool rewrite_each(Editor& editor, const Match& match, const Rewrite& rewrite) {
  bool changed = false;
  for (const Node* node : all_nodes(editor.model().graph)) {
    if (!editor.contains(*node)) continue;
    if (auto found = match(editor, *node)) {
      rewrite(editor, *found);
      changed = true;
    }
  }
  return changed;
}

}  // namespace onnxquant
