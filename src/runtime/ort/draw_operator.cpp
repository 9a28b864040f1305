#include "runtime/ort/draw_operator.h"

#include <xxhash.h>

#include <cmath>
#include <numbers>

#include "model/graph/editor.h"
#include "model/ops/operators.h"
#include "model/shapes/element_types.h"
#include "runtime/ort/replayed_sizes.h"
#include "runtime/ort/values.h"

namespace onnxquant {
namespace {

using Law = DrawKernel::Law;

thread_local std::uint64_t sample_seed = 0;

double standard_draw(Law law, std::uint64_t bits) {
  // Each of the two has 23 bits, and lies strictly between 0 and 1 even as a float.
  const double first = std::ldexp(static_cast<double>(bits >> 41U) + 0.5, -23);
  const double second = std::ldexp(static_cast<double>(bits & 0x7FFFFFU) + 0.5, -23);
  if (law == Law::normal) return std::sqrt(-2 * std::log(first)) * std::cos(2 * std::numbers::pi * second);
  return law == Law::gumbel ? -std::log(-std::log(first)) : first;
}

// Builds the nodes that take the place of one random node.
struct DrawWriter {
  Editor* editor;
  const Node* node;
  std::string domain;

  [[nodiscard]] std::string add(Node added) const {
    return editor->compute_before(*node, std::move(added), node->output(0) + "_draw");
  }
  [[nodiscard]] std::string sizes(Shape values) const {
    return editor->add_constant(editor->graph_of(*node), node->output(0) + "_sizes", Tensor::vector(std::move(values)));
  }
  [[nodiscard]] std::string shape_of(const std::string& name) const {
    return add({.op_type = "Shape", .inputs = {name}});
  }
  [[nodiscard]] std::string float_input() const { return add(cast_node(node->input(0), "", ElementType::float32)); }

  [[nodiscard]] std::string draw(const std::string& shape, Law law, float offset = 0, float scale = 1) const {
    Node drawn{.op_type = DrawOperator::GetName(), .inputs = {shape}, .domain = domain};
    drawn.set("law", static_cast<std::int64_t>(law));
    drawn.set("seed", static_cast<std::int64_t>(XXH3_64bits(node->name.data(), node->name.size())));
    drawn.set("offset", offset);
    drawn.set("scale", scale);
    return add(std::move(drawn));
  }

  // The class whose log-probability is highest after adding Gumbel noise is a draw from those probabilities.
  [[nodiscard]] std::string multinomial() const {
    const std::string logits = add({.op_type = "Reshape", .inputs = {float_input(), sizes({0, 1, -1})}});
    const std::string shape =
        add({.op_type = "Mul", .inputs = {shape_of(logits), sizes({1, node->integer("sample_size", 1), 1})}});
    Node best{.op_type = "ArgMax", .inputs = {add({.op_type = "Add", .inputs = {logits, draw(shape, Law::gumbel)}})}};
    best.set("axis", std::int64_t{2});
    best.set("keepdims", std::int64_t{0});
    return add(std::move(best));
  }

  [[nodiscard]] std::string values() const {
    if (node->is("Multinomial")) return multinomial();
    const std::string shape = node->inputs.empty() ? sizes(node->integers("shape")) : shape_of(node->input(0));
    if (node->is("Bernoulli")) return add({.op_type = "Less", .inputs = {draw(shape, Law::uniform), float_input()}});
    if (node->op_type.starts_with("RandomNormal"))
      return draw(shape, Law::normal, node->real("mean", 0), node->real("scale", 1));
    return draw(shape, Law::uniform, node->real("low", 0), node->real("high", 1) - node->real("low", 0));
  }
};

}  // namespace

Model with_draw_nodes(Model model, const std::string& domain) {
  const ElementTypes types(model);
  Editor editor(model);
  for (const Node* node : all_nodes(model.graph)) {
    if (!is_random_generator(*node)) continue;
    ElementType type = node->inputs.empty() ? ElementType::float32 : types[node->input(0)];
    if (node->is("Multinomial")) type = ElementType::int32;
    type = static_cast<ElementType>(node->integer("dtype", static_cast<std::int64_t>(type)));
    if (type == ElementType::undefined) type = ElementType::float32;
    editor.replace(*node, cast_node(DrawWriter{&editor, node, domain}.values(), node->output(0), type));
  }
  return model;
}

void seed_draws(const Feed& feed) {
  sample_seed = 0;
  for (const auto& [name, tensor] : feed) {
    // Flags are left out, since they switch between variants of a model that are compared on one sample.
    if (tensor.type() != ElementType::boolean && !name.ends_with(replay_suffix))
      sample_seed = XXH3_64bits_withSeed(tensor.data().bytes().data(), tensor.data().size(), sample_seed);
  }
}

OrtStatusPtr DrawKernel::ComputeV2(OrtKernelContext* raw_context) const noexcept {
  try {
    const Ort::KernelContext context(raw_context);
    const Ort::ConstValue input = context.GetInput(0);
    const auto* sizes = static_cast<const std::int64_t*>(data_of(input));
    const Shape shape(sizes, sizes + input.GetTensorTypeAndShapeInfo().GetElementCount());
    Shape position(shape.size());
    for (float& value : std::span(context.GetOutput(0, shape).GetTensorMutableData<float>(), element_count(shape))) {
      const std::uint64_t bits =
          XXH3_64bits_withSeed(position.data(), std::span(position).size_bytes(), seed ^ sample_seed);
      value = offset + (scale * static_cast<float>(standard_draw(law, bits)));
      for (std::size_t axis = shape.size(); axis-- > 0;) {
        if (++position[axis] < shape[axis]) break;
        position[axis] = 0;
      }
    }
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

OrtStatusPtr DrawOperator::CreateKernelV2(const OrtApi& /*api*/, const OrtKernelInfo* info, void** kernel) {
  const Ort::ConstKernelInfo attributes(info);
  *kernel =
      std::make_unique<DrawKernel>(static_cast<Law>(attributes.GetAttribute<std::int64_t>("law")),
                                   static_cast<std::uint64_t>(attributes.GetAttribute<std::int64_t>("seed")),
                                   attributes.GetAttribute<float>("offset"), attributes.GetAttribute<float>("scale"))
          .release();
  return nullptr;
}

}  // namespace onnxquant
