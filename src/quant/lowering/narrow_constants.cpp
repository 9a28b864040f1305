// Before: float32 constants that were float16 or bfloat16 in the source, and have not been quantized
// After:  the same in the source's type, each with a Cast that runtimes fold when they load the model
// Otherwise such a source could grow. A weight into which a norm was folded is rounded, and all else stays exact.
// A plan can also name constants that are to be rounded to float16 in the same form.

#include "base/error.h"
#include "model/ops/weights.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

// A Cast node takes about as much space as this many values save.
constexpr std::size_t fewest_narrowed = 128;

bool needs_initializer(const Use& use) {
  const Node& node = *use.node;
  return node.is("QuantizeLinear") || node.is("DequantizeLinear") || node.op_type == "MatMulNBits" ||
         node.op_type == "GatherBlockQuantized";
}

std::optional<Tensor> narrowed(const GraphIndex& index, const Initializer& stored, ElementType type) {
  constexpr double least_sqnr = 1e5;
  const Tensor& tensor = stored.tensor;
  const auto uses = index.uses(stored.name);
  if (tensor.type() != ElementType::float32 || tensor.size() < fewest_narrowed || index.is_output(stored.name) ||
      std::ranges::any_of(uses, needs_initializer))
    return std::nullopt;
  Tensor narrow =
      type == ElementType::float16 ? to_float16(tensor) : from_doubles(type, tensor.shape(), to_doubles(tensor));
  const Tensor restored = widened(narrow);
  if (restored == tensor) return narrow;
  const auto reads_weight = [&](const Use& use) {
    const auto layout = weight_layout(index, *use.node);
    return layout && layout->weight == use.input;
  };
  double signal = 0;
  double noise = 0;
  for (std::size_t at = 0; const double value : tensor.values<float>()) {
    signal += value * value;
    noise += std::pow(value - restored.values<float>()[at++], 2);
  }
  return std::ranges::all_of(uses, reads_weight) && least_sqnr * noise <= signal ? std::optional(narrow) : std::nullopt;
}

// `narrow` returns a constant's new value, or nullopt to leave it.
void store_narrow(Model& model,
                  const std::function<std::optional<Tensor>(const GraphIndex&, const Initializer&)>& narrow) {
  Editor editor(model);
  for_each_graph(model.graph, [&](Graph& graph) {
    std::vector<std::pair<Initializer*, Tensor>> chosen;
    for (Initializer& stored : graph.initializers) {
      if (auto value = narrow(editor, stored)) chosen.emplace_back(&stored, std::move(*value));
    }
    for (auto& [stored, value] : chosen) {
      const std::string name = editor.fresh_name(fmt::format("{}_{}", stored->name, name_of(value.type())));
      editor.prepend(graph, cast_node(name, stored->name, ElementType::float32));
      *stored = {name, std::move(value), stored->rest};
    }
  });
}

}  // namespace

void narrow_constants(Model& model, ElementType type) {
  store_narrow(model,
               [&](const GraphIndex& index, const Initializer& stored) { return narrowed(index, stored, type); });
}

void halve_constants(Model& model, std::span<const std::string> names) {
  if (names.empty()) return;
  store_narrow(model, [&](const GraphIndex& /*index*/, const Initializer& stored) {
    return std::ranges::count(names, stored.name) > 0 ? std::optional(to_float16(stored.tensor)) : std::nullopt;
  });
}

}  // namespace onnxquant
