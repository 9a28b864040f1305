// Converts protobuf messages to a `Model`. Each function takes the fields that `Model` represents out of the message,
// and keeps what is left as `rest`.

#include <onnx/onnx_pb.h>

#include "base/error.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

// Loads external tensors into the message. `rest` is saved as it is, so it must not refer to the source's sidecar.
void internalize(google::protobuf::Message& message, const ExternalReader& read_external) {
  if (message.GetDescriptor() == onnx::TensorProto::descriptor()) {
    auto& proto = google::protobuf::DownCastMessage<onnx::TensorProto>(message);
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) write_tensor(take_tensor(proto, read_external), proto);
    return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) internalize(*reflection.MutableMessage(&message, field), read_external);
    for (int index = 0; field->is_repeated() && index < reflection.FieldSize(message, field); ++index) {
      internalize(*reflection.MutableRepeatedMessage(&message, field, index), read_external);
    }
  }
}

// A name that is present but empty stays in the message, so that saving writes it again.
template <typename Proto>
std::string take_name(Proto& proto) {
  std::string name = proto.name();
  if (!name.empty()) proto.clear_name();
  return name;
}

template <typename Proto>
std::string take_domain(Proto& proto) {
  std::string domain = proto.domain();
  if (!domain.empty()) proto.clear_domain();
  return domain;
}

std::vector<ValueInfo> take_value_infos(google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& protos) {
  std::vector<ValueInfo> infos;
  for (onnx::ValueInfoProto& proto : protos) {
    infos.push_back({.name = take_name(proto), .type = read_type(proto.type()), .rest = proto.SerializeAsString()});
  }
  protos.Clear();
  return infos;
}

Graph take_graph(onnx::GraphProto& proto, const ExternalReader& read_external);

Attribute take_attribute(onnx::AttributeProto& proto, const ExternalReader& read_external) {
  Attribute attribute{.name = take_name(proto)};
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      attribute.value = proto.i();
      proto.clear_i();
      break;
    case onnx::AttributeProto::FLOAT:
      attribute.value = proto.f();
      proto.clear_f();
      break;
    case onnx::AttributeProto::STRING:
      attribute.value = proto.s();
      proto.clear_s();
      break;
    case onnx::AttributeProto::INTS:
      attribute.value = std::vector<std::int64_t>(proto.ints().begin(), proto.ints().end());
      proto.clear_ints();
      break;
    case onnx::AttributeProto::FLOATS:
      attribute.value = std::vector<float>(proto.floats().begin(), proto.floats().end());
      proto.clear_floats();
      break;
    case onnx::AttributeProto::TENSOR:
      attribute.value = take_tensor(*proto.mutable_t(), read_external);
      break;
    case onnx::AttributeProto::GRAPH:
      attribute.body.push_back(take_graph(*proto.mutable_g(), read_external));
      proto.clear_g();
      break;
    default:
      internalize(proto, read_external);
  }
  attribute.rest = proto.SerializeAsString();
  return attribute;
}

Node take_node(onnx::NodeProto& proto, const ExternalReader& read_external) {
  Node node{.op_type = proto.op_type(),
            .inputs = {proto.input().begin(), proto.input().end()},
            .outputs = {proto.output().begin(), proto.output().end()},
            .name = take_name(proto),
            .domain = take_domain(proto)};
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
    node.attributes.push_back(take_attribute(attribute, read_external));
  }
  proto.clear_op_type();
  proto.clear_input();
  proto.clear_output();
  proto.clear_attribute();
  node.rest = proto.SerializeAsString();
  return node;
}

Graph take_graph(onnx::GraphProto& proto, const ExternalReader& read_external) {
  Graph graph{.inputs = take_value_infos(*proto.mutable_input()),
              .outputs = take_value_infos(*proto.mutable_output()),
              .value_infos = take_value_infos(*proto.mutable_value_info())};
  for (onnx::NodeProto& node : *proto.mutable_node()) graph.nodes.push_back(take_node(node, read_external));
  for (onnx::TensorProto& stored : *proto.mutable_initializer()) {
    Tensor tensor = take_tensor(stored, read_external);
    graph.initializers.push_back(
        {.name = take_name(stored), .tensor = std::move(tensor), .rest = stored.SerializeAsString()});
  }
  proto.clear_node();
  proto.clear_initializer();
  internalize(proto, read_external);
  graph.rest = proto.SerializeAsString();
  return graph;
}

}  // namespace

Model take_model(onnx::ModelProto& proto, const ExternalReader& read_external) {
  Model model{.graph = take_graph(*proto.mutable_graph(), read_external), .ir_version = proto.ir_version()};
  for (onnx::OperatorSetIdProto& opset : *proto.mutable_opset_import()) {
    const std::int64_t version = opset.version();
    opset.clear_version();
    model.opsets.push_back({.domain = take_domain(opset), .version = version, .rest = opset.SerializeAsString()});
  }
  proto.clear_graph();
  proto.clear_ir_version();
  proto.clear_opset_import();
  internalize(proto, read_external);
  for (const onnx::FunctionProto& function : proto.functions()) model.functions.push_back(function.SerializeAsString());
  proto.clear_functions();
  model.rest = proto.SerializeAsString();
  return model;
}

std::map<std::string, std::string> metadata_of(const Model& model) {
  onnx::ModelProto rest;
  if (!rest.ParseFromString(model.rest)) fail("the model's metadata cannot be read.");
  std::map<std::string, std::string> entries;
  for (const auto& entry : rest.metadata_props()) entries[entry.key()] = entry.value();
  return entries;
}

Model HiddenWeights::restore(onnx::ModelProto& proto) const {
  return take_model(proto, [&](const ExternalData& place) { return buffers_.at(place.offset); });
}

}  // namespace onnxquant
