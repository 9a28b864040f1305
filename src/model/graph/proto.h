#pragma once

#include "model/graph/model.h"

namespace onnx {
class ModelProto;
class NodeProto;
class TensorProto;
class TypeProto;
}  // namespace onnx

// Between `Model` and ONNX's protobuf messages.
namespace onnxquant {

/// Where a tensor's bytes lie outside its message.
struct ExternalData {
  std::string location;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

using ExternalReader = std::function<Buffer(const ExternalData&)>;

/// Gives the place of a tensor that is to be external, and nothing for one that stays inside.
/// `name` is empty for the tensor of an attribute.
using ExternalWriter = std::function<std::optional<ExternalData>(const std::string& name, const Tensor&)>;

/// Moves the weights out of `proto` instead of copying them.
Model take_model(onnx::ModelProto& proto, const ExternalReader& read_external);
onnx::ModelProto to_proto(const Model& model, const ExternalWriter& place_external = {});

/// Takes the type, shape and data out of `proto`, and leaves its name and the rest.
Tensor take_tensor(onnx::TensorProto& proto, const ExternalReader& read_external);
void write_tensor(const Tensor& tensor, onnx::TensorProto& proto);

/// For a tensor whose data is external.
ExternalData external_place(const onnx::TensorProto& proto);

ValueType read_type(const onnx::TypeProto& proto);
/// Changes only what differs, so that denotations survive. An undefined type changes nothing.
void write_type(const ValueType& type, onnx::TypeProto& proto);
/// The whole declared type, of sequences and maps too.
onnx::TypeProto declared_type(const ValueInfo& info);

/// The node as its operator's schema sees it: its subgraphs are left empty.
onnx::NodeProto to_proto_without_bodies(const Node& node);

/// Adds an entry to the model's `metadata_props`, or replaces its value.
void set_metadata(Model& model, const std::string& key, const std::string& value);

std::map<std::string, std::string> metadata_of(const Model& model);

/// An empty graph, for use as a node's body.
Graph named_graph(const std::string& name);

bool is_sequence_or_map(const ValueInfo& info);

/// Lets ONNX's own tools work on a model without a copy of its weights: large tensors become references.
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
