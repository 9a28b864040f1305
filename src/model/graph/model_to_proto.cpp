// Converts a `Model` to protobuf messages. Each function parses the part's `rest`, then fills in the other fields.

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "base/error.h"
#include "model/graph/exported_form.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

template <typename Proto>
Proto& restore(const std::string& rest, Proto& proto) {
  if (!rest.empty() && !proto.ParseFromString(rest)) fail("a part of the model is too large or too deep to save.");
  return proto;
}

void write_stored_tensor(const std::string& name, const Tensor& tensor, const ExternalWriter& place_external,
                         onnx::TensorProto& proto) {
  const bool movable = place_external && tensor.data().size() > 0;
  const std::optional<ExternalData> place = movable ? place_external(name, tensor) : std::nullopt;
  if (!place) {
    write_tensor(tensor, proto);
    return;
  }
  proto.set_data_type(static_cast<std::int32_t>(tensor.type()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  proto.set_data_location(onnx::TensorProto::EXTERNAL);
  const auto add = [&](const char* key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  add("location", place->location);
  add("offset", std::to_string(place->offset));
  add("length", std::to_string(place->length));
}

void write_value_info(const ValueInfo& info, onnx::ValueInfoProto& proto) {
  restore(info.rest, proto).set_name(info.name);
  if (info.type.element != ElementType::undefined) write_type(info.type, *proto.mutable_type());
}

void write_attribute(const Attribute& attribute, const ExternalWriter& place_external, onnx::AttributeProto& proto) {
  restore(attribute.rest, proto).set_name(attribute.name);
  if (const auto* integer = std::get_if<std::int64_t>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* real = std::get_if<float>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::INTS);
    proto.mutable_ints()->Assign(integers->begin(), integers->end());
  } else if (const auto* reals = std::get_if<std::vector<float>>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::FLOATS);
    proto.mutable_floats()->Assign(reals->begin(), reals->end());
  } else if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) {
    proto.set_type(onnx::AttributeProto::TENSOR);
    write_stored_tensor("", *tensor, place_external, *proto.mutable_t());
  } else if (!attribute.body.empty()) {
    proto.set_type(onnx::AttributeProto::GRAPH);
    proto.mutable_g();
  }
}

void write_node(const Node& node, const ExternalWriter& place_external, onnx::NodeProto& proto) {
  restore(node.rest, proto).set_op_type(node.op_type);
  proto.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
  if (!node.name.empty()) proto.set_name(node.name);
  if (!node.domain.empty()) proto.set_domain(node.domain);
  for (const Attribute& attribute : node.attributes) write_attribute(attribute, place_external, *proto.add_attribute());
}

void write_graph(const Graph& graph, const ExternalWriter& place_external, onnx::GraphProto& proto) {
  restore(graph.rest, proto);
  for (const ValueInfo& info : graph.inputs) write_value_info(info, *proto.add_input());
  for (const ValueInfo& info : graph.outputs) write_value_info(info, *proto.add_output());
  for (const ValueInfo& info : graph.value_infos) write_value_info(info, *proto.add_value_info());
  for (const Initializer& initializer : graph.initializers) {
    onnx::TensorProto& stored = restore(initializer.rest, *proto.add_initializer());
    stored.set_name(initializer.name);
    write_stored_tensor(initializer.name, initializer.tensor, place_external, stored);
  }
  for (const Node& node : graph.nodes) {
    onnx::NodeProto& written = *proto.add_node();
    write_node(node, place_external, written);
    for (int index = 0; const Attribute& attribute : node.attributes) {
      for (const Graph& body : attribute.body) {
        write_graph(body, place_external, *written.mutable_attribute(index)->mutable_g());
      }
      ++index;
    }
  }
}

onnx::ModelProto write_whole(const Model& model, const ExternalWriter& place_external) {
  onnx::ModelProto proto;
  restore(model.rest, proto).set_ir_version(model.ir_version);
  for (const Opset& opset : model.opsets) {
    onnx::OperatorSetIdProto& written = restore(opset.rest, *proto.add_opset_import());
    if (!opset.domain.empty()) written.set_domain(opset.domain);
    written.set_version(opset.version);
  }
  for (const std::string& function : model.functions) restore(function, *proto.add_functions());
  write_graph(model.graph, place_external, *proto.mutable_graph());
  return proto;
}

}  // namespace

onnx::ModelProto to_proto(const Model& model, const ExternalWriter& place_external) {
  const std::optional<Model> exported = exported_form(model);
  return write_whole(exported ? *exported : model, place_external);
}

onnx::TypeProto declared_type(const ValueInfo& info) {
  onnx::ValueInfoProto proto;
  write_value_info(info, proto);
  return proto.type();
}

onnx::NodeProto to_proto_without_bodies(const Node& node) {
  onnx::NodeProto proto;
  write_node(node, {}, proto);
  return proto;
}

Graph named_graph(const std::string& name) {
  onnx::GraphProto rest;
  rest.set_name(name);
  return {.rest = rest.SerializeAsString()};
}

bool is_sequence_or_map(const ValueInfo& info) {
  const onnx::TypeProto type = declared_type(info);
  return type.value_case() != onnx::TypeProto::VALUE_NOT_SET && !type.has_tensor_type();
}

void set_metadata(Model& model, const std::string& key, const std::string& value) {
  onnx::ModelProto rest;
  if (!rest.ParseFromString(model.rest)) fail("the model's metadata is damaged.");
  auto& entries = *rest.mutable_metadata_props();
  const auto found = std::ranges::find(entries, key, [](const auto& entry) { return entry.key(); });
  onnx::StringStringEntryProto& entry = found == entries.end() ? *entries.Add() : *found;
  entry.set_key(key);
  entry.set_value(value);
  model.rest = rest.SerializeAsString();
}

onnx::ModelProto HiddenWeights::hide(const Model& model) {
  return write_whole(model, [&](const std::string&, const Tensor& tensor) -> std::optional<ExternalData> {
    if (tensor.data().size() < small_tensor_bytes) return std::nullopt;
    buffers_.push_back(tensor.data());
    // ONNX's checker takes a location that starts with '#' to be in memory.
    return ExternalData{.location = "#hidden", .offset = buffers_.size() - 1, .length = tensor.data().size()};
  });
}

}  // namespace onnxquant
