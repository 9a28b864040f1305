
#include <onnx/onnx_pb.h>

#include <cstring>

#include "base/error.h"
#include "base/formatting/text.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

// Concatenates the low `width` bytes of each entry of a typed data field, such as int32_data.
template <typename Field>
Buffer low_bytes(const Field& field, std::size_t width) {
  std::vector<std::byte> bytes(static_cast<std::size_t>(field.size()) * width);
  std::size_t at = 0;
  for (const auto value : field) {
    std::memcpy(&bytes[at], &value, width);
    at += width;
  }
  return Buffer::own(std::move(bytes));
}

Buffer typed_data(const onnx::TensorProto& proto, ElementType type) {
  using enum ElementType;
  if (type == float32 || type == complex64) return low_bytes(proto.float_data(), 4);
  if (type == float64 || type == complex128) return low_bytes(proto.double_data(), 8);
  if (type == int64) return low_bytes(proto.int64_data(), 8);
  if (type == uint32 || type == uint64) return low_bytes(proto.uint64_data(), byte_count(type, 1));
  return low_bytes(proto.int32_data(), byte_count(type, 1));
}

ExternalData external_place(const onnx::TensorProto& proto, std::size_t size) {
  ExternalData place{.length = size};
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") place.location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const auto number = parse_number<std::uint64_t>(entry.value());
    if (!number) fail("its external data has the {} '{}', which is no size.", entry.key(), entry.value());
    // Some writers give a length of 0 for "all of it".
    if (*number > 0) (entry.key() == "offset" ? place.offset : place.length) = *number;
  }
  return place;
}

Tensor take_contents(onnx::TensorProto& proto, const ExternalReader& read_external) {
  const auto type = static_cast<ElementType>(proto.data_type());
  Shape shape(proto.dims().begin(), proto.dims().end());
  if (type == ElementType::string) return {std::move(shape), {proto.string_data().begin(), proto.string_data().end()}};
  if (traits(type).bits == 0) fail("its element type, {}, is unknown.", proto.data_type());

  Buffer data;
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    if (!read_external) fail("its data is in another file, which is not supported here.");
    data = read_external(external_place(proto, byte_count(type, element_count(shape))));
  } else if (proto.has_raw_data()) {
    data = Buffer::own(std::move(*proto.mutable_raw_data()));
  } else {
    data = typed_data(proto, type);
  }
  return {type, std::move(shape), std::move(data)};
}

Dim read_dim(const onnx::TensorShapeProto::Dimension& dim) {
  return {.size = dim.has_dim_value() ? std::max<std::int64_t>(dim.dim_value(), -1) : -1, .name = dim.dim_param()};
}

}  // namespace

Tensor take_tensor(onnx::TensorProto& proto, const ExternalReader& read_external) {
  Tensor tensor =
      with_context(fmt::format("tensor '{}'", proto.name()), [&] { return take_contents(proto, read_external); });
  proto.clear_dims();
  proto.clear_data_type();
  proto.clear_raw_data();
  // Clearing a repeated field would keep its memory, so float_data is swapped into a temporary instead.
  std::make_unique<onnx::TensorProto>()->mutable_float_data()->Swap(proto.mutable_float_data());
  proto.clear_double_data();
  proto.clear_int32_data();
  proto.clear_int64_data();
  proto.clear_uint64_data();
  proto.clear_string_data();
  proto.clear_external_data();
  proto.clear_data_location();
  return tensor;
}

void write_tensor(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<std::int32_t>(tensor.type()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  for (const std::string& text : tensor.strings()) proto.add_string_data(text);
  if (tensor.type() != ElementType::string) proto.set_raw_data(std::string(tensor.data().text()));
}

ExternalData external_place(const onnx::TensorProto& proto) {
  const Shape shape(proto.dims().begin(), proto.dims().end());
  return external_place(proto, byte_count(static_cast<ElementType>(proto.data_type()), element_count(shape)));
}

ValueType read_type(const onnx::TypeProto& proto) {
  ValueType type{.element = static_cast<ElementType>(proto.tensor_type().elem_type())};
  if (proto.tensor_type().has_shape()) {
    std::vector<Dim>& dims = type.shape.emplace();
    for (const auto& dim : proto.tensor_type().shape().dim()) dims.push_back(read_dim(dim));
  }
  return type;
}

void write_type(const ValueType& type, onnx::TypeProto& proto) {
  if (type.element == ElementType::undefined) return;
  onnx::TypeProto::Tensor& tensor = *proto.mutable_tensor_type();
  tensor.set_elem_type(static_cast<std::int32_t>(type.element));
  if (!type.shape || tensor.shape().dim_size() != std::ssize(*type.shape)) tensor.clear_shape();
  if (!type.shape) return;

  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (int axis = 0; const Dim& dim : *type.shape) {
    auto& written = axis < shape.dim_size() ? *shape.mutable_dim(axis) : *shape.add_dim();
    ++axis;
    if (read_dim(written) == dim) continue;
    written.clear_value();
    if (!dim.name.empty()) written.set_dim_param(dim.name);
    if (dim.is_fixed()) written.set_dim_value(dim.size);
  }
}

}  // namespace onnxquant
