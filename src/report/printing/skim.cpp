#include "report/printing/skim.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/wire_format.h>
#include <onnx/onnx_pb.h>
// This header must come second, because it needs macros from the one above.
#include <onnx/onnx-data.pb.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

namespace pb = google::protobuf;
using Wire = pb::internal::WireFormatLite;

constexpr int deepest_message = 100;

std::unique_ptr<pb::Message> make_message(ProtoKind kind) {
  switch (kind) {
    case ProtoKind::model:
      return std::make_unique<onnx::ModelProto>();
    case ProtoKind::graph:
      return std::make_unique<onnx::GraphProto>();
    case ProtoKind::function:
      return std::make_unique<onnx::FunctionProto>();
    case ProtoKind::sequence:
      return std::make_unique<onnx::SequenceProto>();
    case ProtoKind::tensor:
      break;
  }
  return std::make_unique<onnx::TensorProto>();
}

void append_varint(std::string& bytes, std::size_t value) {
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  bytes += static_cast<char>(value);
}

// Copies a message field by field without its large tensor data, and counts the fields that its descriptor lacks.
struct Skimmer {
  std::size_t fields = 0;
  std::size_t strangers = 0;
  std::size_t emptied = 0;

  std::optional<std::string> copy(std::string_view bytes, const pb::Descriptor& type, int depth) {
    pb::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                    static_cast<int>(bytes.size()));
    const auto position = [&] { return static_cast<std::size_t>(stream.CurrentPosition()); };
    std::string kept;
    while (position() < bytes.size()) {
      const std::size_t start = position();
      const std::uint32_t tag = stream.ReadTag();
      const bool has_length = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
      std::uint32_t length = 0;
      const bool is_whole =
          has_length ? stream.ReadVarint32(&length) && length <= bytes.size() && stream.Skip(static_cast<int>(length))
                     : Wire::SkipField(&stream, tag);
      if (!is_whole || Wire::GetTagFieldNumber(tag) == 0 || depth > deepest_message) return std::nullopt;

      const pb::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
      ++fields;
      if (!field || (Wire::GetTagWireType(tag) != pb::internal::WireFormat::WireTypeForFieldType(field->type()) &&
                     !(has_length && field->is_packable()))) {
        ++strangers;
        if (length < small_tensor_bytes) kept += bytes.substr(start, position() - start);
      } else if (field->message_type()) {
        const auto inner = copy(bytes.substr(position() - length, length), *field->message_type(), depth + 1);
        if (!inner) return std::nullopt;
        append_varint(kept, tag);
        append_varint(kept, inner->size());
        kept += *inner;
      } else if (&type == onnx::TensorProto::descriptor() && field->name().ends_with("_data") &&
                 length >= small_tensor_bytes) {
        ++emptied;
      } else {
        kept += bytes.substr(start, position() - start);
      }
    }
    return kept;
  }
};

bool is_plausible(const onnx::TensorProto& tensor) {
  return traits(static_cast<ElementType>(tensor.data_type())).name != traits(ElementType::undefined).name &&
         !tensor.has_segment() && std::ranges::all_of(tensor.dims(), [](std::int64_t size) { return size >= 0; });
}

bool is_plausible(const pb::RepeatedPtrField<onnx::NodeProto>& nodes) {
  return std::ranges::none_of(nodes, [](const onnx::NodeProto& node) { return node.op_type().empty(); });
}

// Whether the tensor has any values, or needs none because a dimension is 0. This cannot see data that was skimmed off.
bool has_its_values(const onnx::TensorProto& tensor) {
  const bool has_values = tensor.has_raw_data() || tensor.external_data_size() + tensor.float_data_size() +
                                                           tensor.int32_data_size() + tensor.int64_data_size() +
                                                           tensor.double_data_size() + tensor.uint64_data_size() +
                                                           tensor.string_data_size() >
                                                       0;
  return has_values || std::ranges::count(tensor.dims(), 0) > 0;
}

bool is_plausible(const pb::Message& message, bool was_emptied) {
  if (const auto* model = pb::DynamicCastMessage<onnx::ModelProto>(&message))
    return model->has_graph() && model->ir_version() > 0;
  if (const auto* graph = pb::DynamicCastMessage<onnx::GraphProto>(&message)) {
    return graph->node_size() + graph->output_size() + graph->initializer_size() > 0 && is_plausible(graph->node());
  }
  if (const auto* function = pb::DynamicCastMessage<onnx::FunctionProto>(&message)) {
    return !function->name().empty() && function->output_size() > 0 && is_plausible(function->node());
  }
  if (const auto* sequence = pb::DynamicCastMessage<onnx::SequenceProto>(&message)) {
    const bool has_members =
        sequence->tensor_values_size() + sequence->sequence_values_size() + sequence->map_values_size() > 0;
    return (has_members || sequence->elem_type() > 0) && onnx::SequenceProto::DataType_IsValid(sequence->elem_type()) &&
           std::ranges::all_of(sequence->tensor_values(),
                               [](const onnx::TensorProto& tensor) { return is_plausible(tensor); });
  }
  const auto& tensor = pb::DownCastMessage<onnx::TensorProto>(message);
  return is_plausible(tensor) && (was_emptied || has_its_values(tensor));
}

}  // namespace

std::string_view name_of(ProtoKind kind) {
  constexpr auto names = std::to_array<std::string_view>({"model", "graph", "function", "sequence", "tensor"});
  return names.at(static_cast<std::size_t>(kind));
}

std::optional<Skimmed> skim(std::string_view bytes) {
  using enum ProtoKind;
  if (bytes.size() > std::numeric_limits<int>::max()) return std::nullopt;
  std::optional<Skimmed> best;
  // A newer ONNX may have added some fields, but not a third of them.
  double least_strange = 1.0 / 3;
  for (const ProtoKind kind : {model, graph, function, sequence, tensor}) {
    const auto message = make_message(kind);
    Skimmer skimmer;
    auto kept = skimmer.copy(bytes, *message->GetDescriptor(), 0);
    if (!kept || !message->ParseFromString(*kept) || !is_plausible(*message, skimmer.emptied > 0)) continue;
    const double strange = static_cast<double>(skimmer.strangers) / static_cast<double>(skimmer.fields);
    if (strange >= least_strange) continue;
    least_strange = strange;
    const bool is_data = kind == sequence || kind == tensor;
    best = {.kind = kind,
            .bytes = is_data ? std::string(bytes) : std::move(*kept),
            .emptied_tensors = is_data ? 0 : skimmer.emptied};
    if (strange == 0) break;
  }
  return best;
}

std::string protobuf_text(ProtoKind kind, std::string_view bytes) {
  const auto message = make_message(kind);
  std::string text;
  if (!message->ParseFromString(bytes) || !pb::TextFormat::PrintToString(*message, &text))
    fail("the {} is damaged.", name_of(kind));
  return text;
}

}  // namespace onnxquant
