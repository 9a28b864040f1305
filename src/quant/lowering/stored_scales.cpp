// Scales are stored in one of three forms. Runtimes fold the nodes when they load the model.
//   scales
//   Cast(float16 scales)
//   Gather(the different scales, Cast(uint8 codes))

#include "quant/lowering/stored_scales.h"

#include <set>

#include "base/error.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

std::string widen_stored(Editor& editor, const Graph& graph, const std::string& stored, ElementType type) {
  std::string wide = editor.fresh_name(stored + "_wide");
  editor.prepend(graph, cast_node(stored, wide, type));
  return wide;
}

std::string store_codes(Editor& editor, const Graph& graph, const std::string& stem, const Tensor& scales) {
  const std::vector<float> values = to_floats(scales);
  const std::set different(values.begin(), values.end());
  if (different.size() > scale_codes) fail("'{}' has more than {} different scales to code.", stem, scale_codes);
  const std::vector list(different.begin(), different.end());
  std::vector<std::uint8_t> codes(values.size());
  std::ranges::transform(values, codes.begin(), [&](float value) {
    return static_cast<std::uint8_t>(std::ranges::lower_bound(list, value) - list.begin());
  });
  const std::string stored = editor.add_constant(graph, stem + "_codes", Tensor::of(scales.shape(), std::move(codes)));
  const std::string indices = widen_stored(editor, graph, stored, ElementType::int32);
  const std::string table = editor.add_constant(graph, stem + "_steps", convert(Tensor::vector(list), scales.type()));
  std::string name = editor.fresh_name(stem + "_scales");
  editor.insert_after(*editor.producer(indices), {.op_type = "Gather", .inputs = {table, indices}, .outputs = {name}});
  return name;
}

// Returns the constant that a Cast reads, or null.
const Tensor* constant_behind_cast(const GraphIndex& index, const std::string& name) {
  const Node* cast = index.producer(name, "Cast");
  return cast ? index.constant(cast->input(0)) : nullptr;
}

}  // namespace

std::string store_scales(Editor& editor, const Graph& graph, const std::string& stem, const BlockWeight& weight,
                         const Shape& shape) {
  const Tensor scales = weight.scales.reshaped(shape);
  if (weight.has_coded_scales) return store_codes(editor, graph, stem, scales);
  const ElementType type = stored_scale_type(weight);
  const std::string stored = editor.add_constant(graph, stem + "_scales", convert(scales, type));
  return type == scales.type() ? stored : widen_stored(editor, graph, stored, scales.type());
}

std::optional<Tensor> read_scales(const GraphIndex& index, const std::string& name) {
  if (const Tensor* scales = index.constant(name)) return *scales;
  if (const Tensor* narrow = constant_behind_cast(index, name)) return widened(*narrow);
  const Node* lookup = index.producer(name, "Gather");
  const Tensor* table = lookup ? index.constant(lookup->input(0)) : nullptr;
  const Tensor* codes = table ? constant_behind_cast(index, lookup->input(1)) : nullptr;
  if (!codes || codes->type() != ElementType::uint8 || table->rank() != 1 || !is_floating(table->type()))
    return std::nullopt;
  const std::vector<float> list = to_floats(*table);
  std::vector<float> values;
  for (const std::uint8_t code : codes->values<std::uint8_t>()) {
    if (code >= list.size()) return std::nullopt;
    values.push_back(list[code]);
  }
  return convert(Tensor::of(codes->shape(), std::move(values)), table->type());
}

}  // namespace onnxquant
