#include "report/printing/outline.h"

#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>
// This header must come second, because it needs macros from the one above.
#include <onnx/onnx-data.pb.h>

#include <set>
#include <unordered_map>

#include "base/error.h"

namespace onnxquant {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

std::string element_name(std::int32_t type) { return std::string(name_of(static_cast<ElementType>(type))); }

std::string type_name(const onnx::TypeProto& type) {
  if (type.has_sequence_type()) return fmt::format("sequence<{}>", type_name(type.sequence_type().elem_type()));
  if (type.has_optional_type()) return fmt::format("optional<{}>", type_name(type.optional_type().elem_type()));
  if (type.has_sparse_tensor_type())
    return fmt::format("sparse<{}>", element_name(type.sparse_tensor_type().elem_type()));
  if (type.has_map_type())
    return fmt::format("map<{}, {}>", element_name(type.map_type().key_type()),
                       type_name(type.map_type().value_type()));
  return type.has_tensor_type() ? element_name(type.tensor_type().elem_type()) : "";
}

Outline::Value value_of(const onnx::ValueInfoProto& info) {
  return {.name = info.name(), .type = type_name(info.type()), .shape = read_type(info.type()).shape};
}

Shape shape_of(const onnx::TensorProto& tensor) { return {tensor.dims().begin(), tensor.dims().end()}; }

template <typename List>
std::string list_text(const List& list) {
  constexpr int shown = 8;
  return fmt::format("[{}{}]", fmt::join(list.begin(), list.begin() + std::min(list.size(), shown), ", "),
                     list.size() > shown ? fmt::format(", ... {} in all", list.size()) : "");
}

std::string value_text(const onnx::AttributeProto& attribute) {
  using Attribute = onnx::AttributeProto;
  if (!attribute.ref_attr_name().empty()) return '@' + attribute.ref_attr_name();
  switch (attribute.type()) {
    case Attribute::INT:
      return std::to_string(attribute.i());
    case Attribute::FLOAT:
      return fmt::format("{}", attribute.f());
    case Attribute::STRING:
      return fmt::format("\"{:.80}\"", attribute.s());
    case Attribute::INTS:
      return list_text(attribute.ints());
    case Attribute::FLOATS:
      return list_text(attribute.floats());
    case Attribute::STRINGS:
      return list_text(attribute.strings());
    case Attribute::TENSOR:
      return element_name(attribute.t().data_type()) + to_string(shape_of(attribute.t()));
    case Attribute::GRAPH:
      return "graph";
    default:
      return "...";
  }
}

class Outliner {
 public:
  Outliner(Outline& outline, const ExternalReader& read_external)
      : outline_(&outline), read_external_(&read_external) {}

  void add(const onnx::ModelProto& model) {
    outline_->producer = fmt::format("{} {}", model.producer_name(), model.producer_version());
    outline_->ir_version = model.ir_version();
    add_opsets(model.opset_import());
    for (const auto& entry : model.metadata_props()) outline_->metadata[entry.key()] = entry.value();
    add(model.graph());
    const Outline::Counts operators = outline_->operators;
    for (const onnx::FunctionProto& function : model.functions()) {
      add_nodes(function.node(), 1,
                "function " + outline_->functions.emplace_back(full_name(function.domain(), function.name())));
    }
    outline_->operators = operators;
  }

  void add(const onnx::GraphProto& graph) {
    outline_->name = graph.name();
    add_graph(graph, 0, "");
    std::set<std::string_view> stored;
    for (const auto& tensor : graph.initializer()) stored.insert(tensor.name());
    for (const auto& sparse : graph.sparse_initializer()) stored.insert(sparse.values().name());
    for (const auto& input : graph.input()) {
      if (!stored.contains(input.name())) outline_->inputs.push_back(value_of(input));
    }
    for (const auto& output : graph.output()) outline_->outputs.push_back(value_of(output));
  }

  void add(const onnx::FunctionProto& function) {
    outline_->name = full_name(function.domain(), function.name());
    add_opsets(function.opset_import());
    for (const std::string& name : function.input()) outline_->inputs.push_back({.name = name});
    for (const std::string& name : function.output()) outline_->outputs.push_back({.name = name});
    add_nodes(function.node(), 0, "");
  }

  // A tensor in a nested sequence or a map is named after its position, such as `[0][key]`.
  void add(const onnx::SequenceProto& sequence, const std::string& place = "", std::span<const std::string> keys = {}) {
    if (place.empty()) outline_->name = sequence.name();
    const auto place_of = [&](std::size_t at) {
      return fmt::format("{}[{}]", place, at < keys.size() ? keys[at] : std::to_string(at));
    };
    for (std::size_t at = 0; const auto& tensor : sequence.tensor_values()) {
      add(tensor);
      if (!place.empty())
        outline_->tensors.back().info.name = place_of(at++) + (tensor.name().empty() ? "" : ' ' + tensor.name());
    }
    for (std::size_t at = 0; const auto& inner : sequence.sequence_values()) add(inner, place_of(at++));
    for (std::size_t at = 0; const auto& map : sequence.map_values()) {
      std::vector<std::string> own(map.string_keys().begin(), map.string_keys().end());
      for (const std::int64_t key : map.keys()) own.push_back(std::to_string(key));
      add(map.values(), place_of(at++), own);
    }
  }

  void add(const onnx::TensorProto& tensor) {
    add_stock(tensor, tensor.name());
    Outline::Data& data = outline_->tensors.emplace_back();
    data.info = {.name = tensor.name(), .type = element_name(tensor.data_type()), .shape = std::vector<Dim>{}};
    for (const std::int64_t size : tensor.dims()) data.info.shape->push_back({.size = size});
    onnx::TensorProto copy = tensor;
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL || *read_external_)
      data.values = take_tensor(copy, *read_external_);
  }

 private:
  static std::string full_name(const std::string& domain, const std::string& name) {
    return domain.empty() || domain == "ai.onnx" ? name : domain + '.' + name;
  }

  void add_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& opsets) {
    for (const auto& opset : opsets)
      outline_->opsets[opset.domain().empty() ? "ai.onnx" : opset.domain()] = opset.version();
  }

  void add_stock(const onnx::TensorProto& tensor, const std::string& name) {
    constants_[name] = &tensor;
    with_context(fmt::format("tensor '{}'", name), [&] {
      Outline::Stock& stock = outline_->weights[element_name(tensor.data_type())];
      const std::size_t count = element_count(shape_of(tensor));
      ++stock.tensors;
      stock.values += count;
      stock.bytes += byte_count(static_cast<ElementType>(tensor.data_type()), count);
      if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
      const ExternalData place = external_place(tensor);
      outline_->sidecars[place.location] = std::max(outline_->sidecars[place.location], place.offset + place.length);
      if (*read_external_) (*read_external_)(place);
    });
  }

  void add_graph(const onnx::GraphProto& graph, std::size_t depth, const std::string& scope) {
    for (const auto& tensor : graph.initializer()) add_stock(tensor, tensor.name());
    add_nodes(graph.node(), depth, scope);
  }

  void add_nodes(const Nodes& nodes, std::size_t depth, const std::string& scope) {
    for (const onnx::NodeProto& node : nodes) {
      for (const std::string& name : node.output()) producers_[name] = &node;
      Outline::Operation& line =
          outline_->nodes.emplace_back(Outline::Operation{.depth = depth,
                                                          .scope = scope,
                                                          .name = node.name(),
                                                          .op_type = full_name(node.domain(), node.op_type()),
                                                          .inputs = {node.input().begin(), node.input().end()},
                                                          .outputs = {node.output().begin(), node.output().end()}});
      ++outline_->operators[line.op_type];
      for (const auto& attribute : node.attribute())
        line.attributes.push_back(attribute.name() + '=' + value_text(attribute));
      add_quantization(node);
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) add_graph(attribute.g(), depth + 1, attribute.name());
        if (attribute.has_t() && node.op_type() == "Constant" && node.output_size() == 1)
          add_stock(attribute.t(), node.output(0));
      }
    }
  }

  template <typename Value>
  static const Value* at_input(const std::unordered_map<std::string, const Value*>& values, const onnx::NodeProto& node,
                               int input) {
    const auto found = input < node.input_size() ? values.find(node.input(input)) : values.end();
    return found == values.end() ? nullptr : found->second;
  }

  static std::string quantized_type(const onnx::NodeProto& quantizer, const onnx::TensorProto* zero_point) {
    for (const auto& attribute : quantizer.attribute()) {
      if (attribute.name() == "output_dtype") return element_name(static_cast<std::int32_t>(attribute.i()));
    }
    return zero_point ? element_name(zero_point->data_type()) : "uint8";
  }

  // Describes how the constant that feeds an input is stored. Returns an empty string for an activation.
  [[nodiscard]] std::string storage_of(const onnx::NodeProto& reader, int input, std::size_t steps_left = 4) const {
    if (const auto* tensor = at_input(constants_, reader, input)) return element_name(tensor->data_type());
    static const std::set<std::string_view> hands_on{"Cast",           "DequantizeLinear", "Identity",
                                                     "QuantizeLinear", "Reshape",          "Transpose"};
    const onnx::NodeProto* node = at_input(producers_, reader, input);
    if (!node || steps_left == 0 || !hands_on.contains(node->op_type())) return "";
    std::string stored = storage_of(*node, 0, steps_left - 1);
    if (!stored.empty() && node->op_type() == "QuantizeLinear")
      return quantized_type(*node, at_input(constants_, *node, 2));
    const onnx::TensorProto* scale = node->op_type() == "DequantizeLinear" ? at_input(constants_, *node, 1) : nullptr;
    if (stored.empty() || !scale) return stored;
    if (element_count(shape_of(*scale)) == 1) return stored + " per tensor";
    return stored + (scale->dims_size() > 1 ? " in blocks" : " per channel");
  }

  static std::string packed_storage(const onnx::NodeProto& node) {
    std::map<std::string, std::int64_t> values{{"bits", 4}, {"block_size", 128}};
    for (const auto& attribute : node.attribute()) values[attribute.name()] = attribute.i();
    return fmt::format("{} bits, packed in blocks of {}", values["bits"], values["block_size"]);
  }

  void add_quantization(const onnx::NodeProto& node) {
    static const std::map<std::string_view, int> weight_inputs{{"Conv", 1},
                                                               {"ConvInteger", 1},
                                                               {"ConvTranspose", 1},
                                                               {"DynamicQuantizeLSTM", 1},
                                                               {"DynamicQuantizeMatMul", 1},
                                                               {"GRU", 1},
                                                               {"Gather", 0},
                                                               {"GatherBlockQuantized", 0},
                                                               {"Gemm", 1},
                                                               {"GemmFloat8", 1},
                                                               {"LSTM", 1},
                                                               {"MatMul", 1},
                                                               {"MatMulInteger", 1},
                                                               {"MatMulIntegerToFloat", 1},
                                                               {"MatMulNBits", 1},
                                                               {"QGemm", 3},
                                                               {"QLinearConv", 3},
                                                               {"QLinearMatMul", 3},
                                                               {"RNN", 1}};
    if (node.op_type() == "DynamicQuantizeLinear") ++outline_->quantized_activations["uint8 at run time"];
    if (node.op_type() == "QuantizeLinear" && storage_of(node, 0).empty())
      ++outline_->quantized_activations[quantized_type(node, at_input(constants_, node, 2))];
    const auto weight = weight_inputs.find(node.op_type());
    if (weight == weight_inputs.end()) return;
    const onnx::TensorProto* table = at_input(constants_, node, 0);
    if (node.op_type() == "Gather" && table &&
        (table->dims_size() != 2 || table->data_type() == onnx::TensorProto::INT64))
      return;
    std::string stored = storage_of(node, weight->second);
    if (stored.empty() && (node.op_type() == "MatMul" || node.op_type() == "Gemm")) stored = storage_of(node, 0);
    const bool is_packed = node.op_type() == "MatMulNBits" || node.op_type() == "GatherBlockQuantized";
    if (!stored.empty()) ++outline_->weighted_nodes[is_packed ? packed_storage(node) : stored];
  }

  Outline* outline_;
  const ExternalReader* read_external_;
  std::unordered_map<std::string, const onnx::TensorProto*> constants_;
  std::unordered_map<std::string, const onnx::NodeProto*> producers_;
};

template <typename Proto>
Outline outline_as(const Skimmed& skimmed, const ExternalReader& read_external) {
  Proto proto;
  if (!proto.ParseFromString(skimmed.bytes)) fail("the {} is damaged.", name_of(skimmed.kind));
  Outline outline{.kind = skimmed.kind};
  Outliner(outline, read_external).add(proto);
  return outline;
}

}  // namespace

Outline make_outline(const Skimmed& skimmed, const ExternalReader& read_external) {
  switch (skimmed.kind) {
    case ProtoKind::model:
      return outline_as<onnx::ModelProto>(skimmed, read_external);
    case ProtoKind::graph:
      return outline_as<onnx::GraphProto>(skimmed, read_external);
    case ProtoKind::function:
      return outline_as<onnx::FunctionProto>(skimmed, read_external);
    case ProtoKind::sequence:
      return outline_as<onnx::SequenceProto>(skimmed, read_external);
    case ProtoKind::tensor:
      break;
  }
  return outline_as<onnx::TensorProto>(skimmed, read_external);
}

}  // namespace onnxquant
