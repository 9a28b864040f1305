#pragma once

#include <functional>
#include <list>
#include <variant>

#include "model/tensor/tensor.h"

// An ONNX model as plain values. Copies of a model share its weights.
// Each `rest` field is the serialized remainder of that part's protobuf message. It carries doc strings, metadata and
// unknown fields through loading and saving unchanged.
namespace onnxquant {

struct Dim {
  std::int64_t size = -1;  ///< Negative for a dynamic dimension.
  std::string name;

  [[nodiscard]] bool is_fixed() const { return size >= 0; }
  bool operator==(const Dim&) const = default;
};

/// Whether a dimension's name only says "any size", so that two dimensions of this name need not be equal.
bool is_placeholder(std::string_view dim_name);

/// The element type and, if known, the shape of a tensor. Sequences, maps and optionals have the type `undefined`.
struct ValueType {
  ElementType element = ElementType::undefined;
  std::optional<std::vector<Dim>> shape;

  bool operator==(const ValueType&) const = default;
};

ValueType type_of(const Tensor& tensor);

/// Formats a shape, as in `(batch, 3, ?, ?)`.
std::string to_string(const std::vector<Dim>& shape);

struct ValueInfo {
  std::string name;
  ValueType type;
  std::string rest;
};

std::vector<std::string> names_of(std::span<const ValueInfo> infos);

/// Returns the name and the new size of each named dimension in `before` that has a fixed size in `after`.
std::vector<std::pair<std::string, std::int64_t>> fixed_dims(std::span<const ValueInfo> before,
                                                             std::span<const ValueInfo> after);

struct Initializer {
  std::string name;
  Tensor tensor;
  std::string rest;
};

struct Graph;

struct Attribute {
  using Value = std::variant<std::monostate, std::int64_t, float, std::string, Tensor, std::vector<std::int64_t>,
                             std::vector<float>>;

  std::string name;
  Value value;              ///< Empty for a graph attribute, and for the attribute types that stay in `rest`.
  std::vector<Graph> body;  ///< Holds the subgraph of a graph attribute, and is empty otherwise.
  std::string rest;
};

struct Node {
  std::string op_type;
  std::vector<std::string> inputs;  ///< An omitted input or output has an empty name.
  std::vector<std::string> outputs;
  std::string name;
  std::string domain;
  std::vector<Attribute> attributes;
  std::string rest;
  /// The operator in the user's model, if a pass changed `op_type`. Operator filters match it too. It is not saved.
  std::string former_op_type;

  [[nodiscard]] bool is_standard() const { return domain.empty() || domain == "ai.onnx"; }
  [[nodiscard]] bool is(std::string_view type) const { return op_type == type && is_standard(); }
  [[nodiscard]] bool has_body() const;

  /// These return the name of an input or an output, or an empty string if the node has none at `index`.
  [[nodiscard]] const std::string& input(std::size_t index) const;
  [[nodiscard]] const std::string& output(std::size_t index) const;

  /// Returns an attribute's value, or null if the attribute is absent or has another type.
  template <typename T>
  [[nodiscard]] const T* find(std::string_view attribute_name) const {
    for (const Attribute& attribute : attributes) {
      if (attribute.name == attribute_name) return std::get_if<T>(&attribute.value);
    }
    return nullptr;
  }
  [[nodiscard]] std::int64_t integer(std::string_view attribute_name, std::int64_t fallback) const;
  [[nodiscard]] float real(std::string_view attribute_name, float fallback) const;
  [[nodiscard]] std::string text(std::string_view attribute_name, std::string_view fallback) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view attribute_name,
                                                   std::vector<std::int64_t> fallback = {}) const;

  void set(std::string_view attribute_name, Attribute::Value value);
  void erase(std::string_view attribute_name);
  void set_input(std::size_t index, std::string value);
};

struct Graph {
  std::list<Node> nodes;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::list<Initializer> initializers;
  std::vector<ValueInfo> value_infos;
  std::string rest;
};

struct Opset {
  std::string domain;
  std::int64_t version = 0;
  std::string rest;
};

struct Model {
  Graph graph;
  std::int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::vector<std::string> functions;  ///< Each is a serialized FunctionProto.
  std::string rest;

  /// Returns the imported opset version of a domain, by default the standard one, or 0 if it is not imported.
  [[nodiscard]] std::int64_t opset(std::string_view domain = "") const;
  void set_opset(std::string_view domain, std::int64_t version);
};

/// Visits `graph`, then each graph nested in it.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);
void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit);

/// Returns the nodes of `graph` and its subgraphs in order, with a subgraph's nodes before the node that owns it.
std::vector<const Node*> all_nodes(const Graph& graph);

/// Returns the tensors that a node reads, including those that its subgraphs capture. A name may be repeated.
std::vector<std::string> tensors_read(const Node& node);

Node cast_node(const std::string& from, const std::string& to, ElementType type);

/// Returns the total size in bytes of all initializers, including those in subgraphs.
std::uint64_t weight_bytes(const Model& model);

/// Returns the graph inputs that a caller must feed, which are those that are not also initializers.
std::vector<ValueInfo> fed_inputs(const Graph& graph);

}  // namespace onnxquant
