#pragma once

#include "base/hash_map.h"
#include "model/graph/model.h"

namespace onnxquant {

struct Use {
  const Node* node = nullptr;
  std::size_t input = 0;

  bool operator==(const Use&) const = default;
};

/// Who makes and who reads each tensor, across all subgraphs, so that a capture is an ordinary use.
/// Tensor names must be unique in the whole model (see `normalize_names`), and the model must outlive the index.
class GraphIndex {
 public:
  explicit GraphIndex(const Model& model);

  [[nodiscard]] const Model& model() const { return *model_; }

  /// Null for inputs and constants.
  [[nodiscard]] const Node* producer(const std::string& name) const { return value(name).producer; }
  /// The producer, if it is the standard operator `op_type`.
  [[nodiscard]] const Node* producer(const std::string& name, std::string_view op_type) const;

  /// Null unless `name` is an initializer.
  [[nodiscard]] const Tensor* constant(const std::string& name) const { return value(name).constant; }
  /// Null unless `name` is a float32 initializer.
  [[nodiscard]] const Tensor* float_constant(const std::string& name) const;

  [[nodiscard]] std::span<const Use> uses(const std::string& name) const { return value(name).uses; }
  /// Whether it is an output of the model or of a subgraph.
  [[nodiscard]] bool is_output(const std::string& name) const { return value(name).output_count > 0; }
  [[nodiscard]] bool is_used(const std::string& name) const { return is_output(name) || !uses(name).empty(); }

  /// The node that alone reads `name`, once and in the graph that defines it; null otherwise, and for an output.
  [[nodiscard]] const Node* sole_consumer(const std::string& name) const;

  [[nodiscard]] const ValueType& type(const std::string& name) const { return value(name).type; }
  [[nodiscard]] std::optional<std::size_t> rank(const std::string& name) const;

  /// The graph that defines a tensor; null where none does.
  [[nodiscard]] const Graph* graph_of(const std::string& name) const { return value(name).graph; }
  [[nodiscard]] const Graph& graph_of(const Node& node) const { return *owners_.at(&node); }
  [[nodiscard]] bool contains(const Node& node) const { return owners_.contains(&node); }

  /// Null where no node has the name.
  [[nodiscard]] const Node* node_named(const std::string& name) const;

 private:
  friend class Editor;

  struct Value {
    const Graph* graph = nullptr;
    const Node* producer = nullptr;
    const Tensor* constant = nullptr;
    std::vector<Use> uses;
    int output_count = 0;
    ValueType type;
  };

  [[nodiscard]] const Value& value(const std::string& name) const;
  void link(const Graph& graph);
  void link(const Graph& graph, const Initializer& initializer);
  void link(const Graph& graph, const Node& node);
  void unlink(const Node& node);
  void drop_use(const Use& use);

  const Model* model_;
  HashMap<std::string, Value> values_;
  HashMap<const Node*, const Graph*> owners_;
  HashMap<std::string, const Node*> named_nodes_;
  /// Where a use last stood in a long list.
  HashMap<std::pair<const Node*, std::size_t>, std::size_t> slots_;
};

}  // namespace onnxquant
