#pragma once

#include <functional>
#include <list>
#include <variant>

#include "model/tensor/tensor.h"

// An ONNX model as plain values. Copying one shares its weights.
// Each `rest` is the serialized remainder of that part's protobuf message: doc strings, metadata and unknown
// fields pass through it untouched.
namespace onnxquant {

struct Dim {
  std::int64_t size = -1;  ///< Negative where it is not fixed.
  std::string name;

  [[nodiscard]] bool is_fixed() const { return size >= 0; }
  bool operator==(const Dim&) const = default;
};

/// Whether a dimension's name only says "any size", so that two dimensions of this name need not be equal.
bool is_placeholder(std::string_view dim_name);

/// What is known of a tensor. Sequences, maps and optionals are `undefined`.
struct ValueType {
  ElementType element = ElementType::undefined;
  std::optional<std::vector<Dim>> shape;

  bool operator==(const ValueType&) const = default;
};

ValueType type_of(const Tensor& tensor);

/// `(batch, 3, ?, ?)`.
std::string to_string(const std::vector<Dim>& shape);

struct ValueInfo {
  std::string name;
  ValueType type;
  std::string rest;
};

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
  Value value;              ///< Empty for a graph, and for the kinds that stay in `rest`.
  std::vector<Graph> body;  ///< One graph, or none.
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
  /// What the user's model had here, where a pass changed `op_type`. Filters match it too. It is not saved.
  std::string former_op_type;

  [[nodiscard]] bool is_standard() const { return domain.empty() || domain == "ai.onnx"; }
  [[nodiscard]] bool is(std::string_view type) const { return op_type == type && is_standard(); }
  [[nodiscard]] bool has_body() const;

  /// Empty where there is none.
  [[nodiscard]] const std::string& input(std::size_t index) const;
  [[nodiscard]] const std::string& output(std::size_t index) const;

  /// Null where the attribute is absent or of another kind.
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
  std::vector<std::string> functions;  ///< Each a serialized FunctionProto.
  std::string rest;

  /// The imported version of a domain, by default of the standard one; 0 where it is not imported.
  [[nodiscard]] std::int64_t opset(std::string_view domain = "") const;
  void set_opset(std::string_view domain, std::int64_t version);
};

/// Visits `graph`, then each graph nested in it.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);
void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit);

/// The nodes of `graph` and of its subgraphs, in the order in which they finish: a body before its owner.
std::vector<const Node*> all_nodes(const Graph& graph);

/// The tensors that a node reads, with those that its subgraphs capture. A name may stand several times.
std::vector<std::string> tensors_read(const Node& node);

/// A Cast without a name.
Node cast_node(const std::string& from, const std::string& to, ElementType type);

/// The size of all initializers.
std::uint64_t weight_bytes(const Model& model);

/// The inputs that a caller must feed: those that are not initializers.
std::vector<ValueInfo> fed_inputs(const Graph& graph);

}  // namespace onnxquant
