#pragma once

#include "base/hash_map.h"
#include "model/graph/model.h"

namespace onnxquant {

struct Use {
  const Node* node = nullptr;
  std::size_t input = 0;

  bool operator==(const Use&) const = default;
};

/// An index of the producer and the uses of each tensor. It spans all subgraphs, so a capture is an ordinary use.
/// Tensor names must be unique in the whole model (see `normalize_names`), and the model must outlive the index.
class GraphIndex {
 public:
  explicit GraphIndex(const Model& model);

  [[nodiscard]] const Model& model() const { return *model_; }

  /// Returns the node that writes the tensor, or null for a graph input or an initializer.
  [[nodiscard]] const Node* producer(const std::string& name) const { return value(name).producer; }
  /// Returns the node that writes the tensor if it is the standard operator `op_type`, and null otherwise.
  [[nodiscard]] const Node* producer(const std::string& name, std::string_view op_type) const;

  /// Returns the value of an initializer, or null for any other tensor.
  [[nodiscard]] const Tensor* constant(const std::string& name) const { return value(name).constant; }
  /// Returns the value of a float32 initializer, or null for any other tensor.
  [[nodiscard]] const Tensor* float_constant(const std::string& name) const;

  [[nodiscard]] std::span<const Use> uses(const std::string& name) const { return value(name).uses; }
  /// Whether the tensor is an output of the main graph or of a subgraph.
  [[nodiscard]] bool is_output(const std::string& name) const { return value(name).output_count > 0; }
  [[nodiscard]] bool is_used(const std::string& name) const { return is_output(name) || !uses(name).empty(); }

  /// Returns the node with the tensor's only use, or null if that is in another graph or the tensor is an output.
  [[nodiscard]] const Node* sole_consumer(const std::string& name) const;

  [[nodiscard]] const ValueType& type(const std::string& name) const { return value(name).type; }
  [[nodiscard]] std::optional<std::size_t> rank(const std::string& name) const;

  /// Returns the graph that defines a tensor, or null if none does.
  [[nodiscard]] const Graph* graph_of(const std::string& name) const { return value(name).graph; }
  [[nodiscard]] const Graph& graph_of(const Node& node) const { return *owners_.at(&node); }
  [[nodiscard]] bool contains(const Node& node) const { return owners_.contains(&node); }

  /// Returns the node with this name, or null if there is none.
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
  /// The last known position of each use in a long list of uses. See `drop_use`.
  HashMap<std::pair<const Node*, std::size_t>, std::size_t> slots_;
};

}  // namespace onnxquant
