#pragma once

#include "model/graph/model.h"

namespace onnx {
class ModelProto;
class NodeProto;
class TensorProto;
class TypeProto;
}  // namespace onnx

// Conversions between `Model` and ONNX's protobuf messages.
namespace onnxquant {

/// The location of a tensor's bytes in an external data file.
struct ExternalData {
  std::string location;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

using ExternalReader = std::function<Buffer(const ExternalData&)>;

/// Returns where to store a tensor externally, or nullopt to keep it inside the model. `name` is empty for the tensor
/// of an attribute.
using ExternalWriter = std::function<std::optional<ExternalData>(const std::string& name, const Tensor&)>;

/// Converts `proto` to a Model, and moves the weights out of it instead of copying them.
Model take_model(onnx::ModelProto& proto, const ExternalReader& read_external);
/// Converts the `exported_form` of a model.
onnx::ModelProto to_proto(const Model& model, const ExternalWriter& place_external = {});

/// Takes the type, shape and data out of `proto`, and leaves its name and its other fields.
Tensor take_tensor(onnx::TensorProto& proto, const ExternalReader& read_external);
void write_tensor(const Tensor& tensor, onnx::TensorProto& proto);

/// Returns the location of a tensor's data, which must be external.
ExternalData external_place(const onnx::TensorProto& proto);

ValueType read_type(const onnx::TypeProto& proto);
/// Writes only the parts of `type` that differ, so that denotations survive. An undefined type changes nothing.
void write_type(const ValueType& type, onnx::TypeProto& proto);
/// Returns the complete declared type, which unlike ValueType also describes sequences and maps.
onnx::TypeProto declared_type(const ValueInfo& info);

/// Converts a node for use with its operator's schema. Its subgraphs are left empty.
onnx::NodeProto to_proto_without_bodies(const Node& node);

/// Adds an entry to the model's `metadata_props`, or replaces its value.
void set_metadata(Model& model, const std::string& key, const std::string& value);

std::map<std::string, std::string> metadata_of(const Model& model);

/// Makes an empty graph with a name, for use as a node's subgraph.
Graph named_graph(const std::string& name);

bool is_sequence_or_map(const ValueInfo& info);

/// Whether an input has the type `optional`, and so may be left out.
bool is_optional(const ValueInfo& info);
/// Returns the type of what such an input holds.
ValueType optional_content(const ValueInfo& info);

/// Removes the sparse initializers from a graph's `rest`, and returns them as dense ones.
std::vector<Initializer> take_sparse_initializers(Graph& graph);
/// Returns the dense value of a Constant's `sparse_value` attribute.
Tensor sparse_value(const Attribute& attribute);

/// Lets ONNX's own tools work on a model without copying its weights, by replacing large tensors with references.
class HiddenWeights {
 public:
  onnx::ModelProto hide(const Model& model);
  Model restore(onnx::ModelProto& proto) const;

 private:
  std::vector<Buffer> buffers_;
};

/// Tensors below this size may be shapes, axes or scales, whose values tools expect inside the model.
inline constexpr std::size_t small_tensor_bytes = 1024;

}  // namespace onnxquant
