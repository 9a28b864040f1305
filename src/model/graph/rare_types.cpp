// Optional inputs and sparse tensors, which a `Model` keeps only in its `rest` fields.

#include <onnx/onnx_pb.h>

#include "base/error.h"
#include "base/limits.h"
#include "model/graph/proto.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// The indices are either positions in the flat tensor, or a row of coordinates for each value.
Tensor to_dense(onnx::SparseTensorProto& sparse) {
  const Tensor values = take_tensor(*sparse.mutable_values(), {});
  const Tensor indices = take_tensor(*sparse.mutable_indices(), {});
  const Shape shape(sparse.dims().begin(), sparse.dims().end());
  const std::size_t count = element_count(shape);
  const std::size_t width = traits(values.type()).bits / 8;
  const Shape extents = indices.rank() == 2 ? shape : Shape{static_cast<std::int64_t>(count)};
  if (count > most_input_values) fail("it is over the limit of {} values.", most_input_values);
  if (width == 0 || indices.size() != values.size() * extents.size())
    fail("its values and indices do not go together.");

  const std::vector<std::int64_t> numbers = to_integers(indices);
  std::vector<std::byte> bytes(count * width);
  for (std::size_t at = 0; at < values.size(); ++at) {
    std::int64_t place = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const std::int64_t index = numbers[(at * extents.size()) + axis];
      if (index < 0 || index >= extents[axis]) fail("its index {} lies outside it.", index);
      place = (place * extents[axis]) + index;
    }
    std::ranges::copy(values.data().bytes().subspan(at * width, width),
                      &bytes[static_cast<std::size_t>(place) * width]);
  }
  return {values.type(), shape, Buffer::own(std::move(bytes))};
}

}  // namespace

bool is_optional(const ValueInfo& info) {
  return info.type.element == ElementType::undefined && declared_type(info).has_optional_type();
}

ValueType optional_content(const ValueInfo& info) { return read_type(declared_type(info).optional_type().elem_type()); }

std::vector<Initializer> take_sparse_initializers(Graph& graph) {
  onnx::GraphProto rest;
  if (!rest.ParseFromString(graph.rest) || rest.sparse_initializer_size() == 0) return {};
  std::vector<Initializer> dense;
  for (onnx::SparseTensorProto& sparse : *rest.mutable_sparse_initializer()) {
    const std::string name = sparse.values().name();
    dense.push_back(
        {name, with_context(fmt::format("the sparse tensor '{}'", name), [&] { return to_dense(sparse); })});
  }
  rest.clear_sparse_initializer();
  graph.rest = rest.SerializeAsString();
  return dense;
}

Tensor sparse_value(const Attribute& attribute) {
  onnx::AttributeProto proto;
  if (!proto.ParseFromString(attribute.rest)) fail("a sparse constant cannot be read.");
  return with_context("a sparse constant", [&] { return to_dense(*proto.mutable_sparse_tensor()); });
}

}  // namespace onnxquant
