// Before: MatMul(x, DequantizeLinear(weight in blocks))
// After:  MatMulNBits(x, packed weight, scales, zero points)
// A table in blocks becomes a GatherBlockQuantized in the same way.
// Scales may be stored behind nodes that widen them. An unoptimized session would then pack the weight without them,
// and compute wrong results without an error. An Identity before the weight keeps that session from packing it.

#include "quant/lowering/nbits.h"

#include "model/ops/matrices.h"
#include "model/ops/mixtures.h"
#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/lowering/matmuls.h"
#include "quant/lowering/stored_scales.h"

namespace onnxquant {
namespace {

// The `accuracy_level` that lets MatMulNBits round its input to 8 bits, with a scale for each block.
constexpr std::int64_t integer_level = 4;

std::int64_t attribute_value(std::size_t size) { return static_cast<std::int64_t>(size); }

// The blocks of a MatMul's weight lie along the axis 0, and those of a table along the axis 1.
std::optional<BlockWeight> dequantized_blocks(const GraphIndex& index, const Node& dequantizer, std::int64_t axis) {
  if (dequantizer.integer("axis", 1) != axis || dequantizer.integer("block_size", 0) == 0) return std::nullopt;
  const auto by_input = [&](std::size_t input) {
    const Tensor& tensor = *index.constant(dequantizer.input(input));
    const Tensor values = Tensor::of(tensor.shape(), to_floats(tensor));
    return axis == 0 ? values : transposed(values);
  };
  const Tensor stored = by_input(0);
  const Tensor scales = by_input(1);
  const Tensor zero_points = by_input(2);
  BlockFormat format{index.constant(dequantizer.input(0))->type(),
                     static_cast<std::size_t>(dequantizer.integer("block_size", 0))};
  const auto inputs = static_cast<std::size_t>(stored.shape()[0]);
  if (!format.is_supported() || stored.size() == 0 ||
      scales.shape() != Shape{attribute_value(format.blocks(inputs)), stored.shape()[1]} ||
      zero_points.shape() != scales.shape())
    return std::nullopt;
  const auto without_sign = [&](const Tensor& tensor) {
    const float offset = is_signed(format.type) ? format.middle() : 0;
    std::vector<std::uint8_t> numbers(tensor.size());
    std::ranges::transform(tensor.values<float>(), numbers.begin(),
                           [&](float value) { return static_cast<std::uint8_t>(value + offset); });
    return numbers;
  };
  const UnpackedBlocks blocks{without_sign(stored), to_floats(scales), without_sign(zero_points)};
  format.symmetric = std::ranges::count(blocks.zero_points, format.middle()) == std::ssize(blocks.zero_points);
  BlockPacker packer(format, inputs, stored.size() / inputs);
  packer.add(0, blocks);
  return std::move(packer).finish(index.constant(dequantizer.input(1))->type());
}

// Returns the DequantizeLinear node of a table, or of the weight of a MatMul with float inputs.
const Node* weight_dequantizer(const Editor& editor, const Node& node) {
  if (node.is("MatMul")) {
    const auto matmul = input_quantizer(editor, node) ? std::nullopt : match_matmul(editor, node);
    return matmul ? matmul->weight : nullptr;
  }
  const Node* table = node.is("Gather") ? editor.producer(node.input(0), "DequantizeLinear") : nullptr;
  const auto is_constant = [&](const std::string& name) { return editor.constant(name) != nullptr; };
  const bool is_stored = table && table->inputs.size() == 3 && std::ranges::all_of(table->inputs, is_constant);
  return is_stored && is_row_lookup(node, *editor.constant(table->input(0))) ? table : nullptr;
}

}  // namespace

NbitsWeight::NbitsWeight(Editor& editor, const Graph& graph, const std::string& stem, const BlockWeight& weight)
    : editor_(&editor),
      weight_(&weight),
      values_(editor.add_constant(graph, stem + "_packed", weight.values)),
      unpacked_values_(values_),
      scales_(store_scales(editor, graph, stem, weight, weight.scales.shape())),
      zero_points_(weight.format.symmetric ? ""
                                           : editor.add_constant(graph, stem + "_zero_points", weight.zero_points)) {
  editor.import_domain(runtime_domain, 1);
  if (editor.constant(scales_)) return;
  unpacked_values_ = editor.fresh_name(stem + "_values");
  editor.prepend(graph, {.op_type = "Identity", .inputs = {values_}, .outputs = {unpacked_values_}});
}

Node NbitsWeight::successor_of(const Node& node, std::string op_type, std::string first, std::string second) const {
  Node successor{.op_type = std::move(op_type),
                 .inputs = {std::move(first), std::move(second), scales_},
                 .outputs = node.outputs,
                 .name = node.name,
                 .domain = std::string(runtime_domain),
                 .rest = node.rest};
  if (!zero_points_.empty()) successor.inputs.push_back(zero_points_);
  successor.set("bits", attribute_value(weight_->format.bits()));
  successor.set("block_size", attribute_value(weight_->format.block_size));
  return successor;
}

void NbitsWeight::replace_matmul(const Node& matmul) const {
  Node successor = successor_of(matmul, "MatMulNBits", matmul.input(0), unpacked_values_);
  successor.set("K", attribute_value(weight_->inputs));
  successor.set("N", attribute_value(weight_->outputs));
  successor.set("accuracy_level", integer_level);
  editor_->replace(matmul, std::move(successor));
}

// GatherBlockQuantized takes each row as one run of bytes, and returns its padding too.
void NbitsWeight::replace_lookup(const Node& gather) const {
  const auto numbers = [&](std::string_view role, Shape values) {
    return editor_->add_constant(editor_->graph_of(gather), values_ + std::string(role),
                                 Tensor::vector(std::move(values)));
  };
  const std::string shape = numbers("_shape", {attribute_value(weight_->outputs), -1});
  const std::string rows =
      editor_->compute_before(gather, {.op_type = "Reshape", .inputs = {values_, shape}}, values_ + "_rows");
  Node successor = successor_of(gather, "GatherBlockQuantized", rows, gather.input(1));
  // Without zero points, some releases of CUDA's kernel subtract nothing. These take no room in the file.
  if (BlockFormat format = weight_->format; std::exchange(format.symmetric, false)) {
    Node middles{.op_type = "ConstantOfShape",
                 .inputs = {numbers("_blocks", BlockShapes(format, weight_->inputs, weight_->outputs).zero_points)}};
    middles.set("value",
                Tensor::vector(std::vector<std::uint8_t>{format.bits() == 4 ? std::uint8_t{0x88} : format.middle()}));
    successor.inputs.push_back(editor_->compute_before(gather, std::move(middles), values_ + "_zero_points"));
  }
  editor_->replace(gather, std::move(successor));
  if (weight_->inputs % weight_->format.block_size == 0) return;
  follow_with(*editor_, gather,
              {.op_type = "Slice",
               .inputs = {"", numbers("_start", {0}), numbers("_end", {attribute_value(weight_->inputs)}),
                          numbers("_axis", {-1})}},
              "_padded");
}

void use_nbits(Editor& editor) {
  // Branches have their own copies of a weight for Q/DQ. The copies share their bytes, and so are stored once here.
  struct Stored {
    Tensor source;
    BlockWeight weight;
    std::optional<NbitsWeight> nodes;
  };
  std::map<std::tuple<const void*, Shape, ElementType, bool>, Stored> stored;
  for (const Node* node : all_nodes(editor.model().graph)) {
    const Node* dequantizer = weight_dequantizer(editor, *node);
    if (!dequantizer) continue;
    const bool is_lookup = node->is("Gather");
    const std::string name = dequantizer->input(0);
    const Tensor& source = *editor.constant(name);
    auto [entry, is_new] = stored.try_emplace(
        {source.data().bytes().data(), source.shape(), editor.type(dequantizer->input(1)).element, is_lookup},
        Stored{source});
    if (auto weight = is_new ? dequantized_blocks(editor, *dequantizer, is_lookup ? 1 : 0) : std::nullopt) {
      entry->second.weight = std::move(*weight);
      entry->second.nodes.emplace(editor, editor.model().graph, name, entry->second.weight);
    }
    if (const std::optional<NbitsWeight>& nodes = entry->second.nodes) nodes->replace_reader(*node);
  }
}

void replace_mixture(Editor& editor, const Node& mixture, const BlockWeight& first, const BlockWeight& second) {
  const Graph& graph = editor.graph_of(mixture);
  const auto experts = attribute_value(second.outputs / first.inputs);
  Node successor = mixture;
  successor.op_type = "QMoE";
  successor.inputs.resize(2);
  std::vector<std::string> zero_points;
  for (std::size_t at = 0; const BlockWeight* weight : {&first, &second}) {
    const std::size_t input = expert_inputs.at(at++);
    const std::string& stem = mixture.input(input);
    const auto shape_of = [&](const Tensor& part) {
      return Shape{experts, attribute_value(weight->outputs) / experts, attribute_value(part.size() / weight->outputs)};
    };
    const auto store = [&](const Tensor& part, const char* ending) {
      return editor.add_constant(graph, stem + ending, part.reshaped(shape_of(part)));
    };
    successor.inputs.insert(
        successor.inputs.end(),
        {store(weight->values, "_packed"), store_scales(editor, graph, stem, *weight, shape_of(weight->scales)),
         mixture.input(input + 1)});
    if (!weight->format.symmetric) zero_points.push_back(store(weight->zero_points, "_zero_points"));
  }
  // The three inputs of a third matrix come before the zero points.
  if (!zero_points.empty()) successor.inputs.resize(successor.inputs.size() + 3);
  successor.inputs.insert(successor.inputs.end(), zero_points.begin(), zero_points.end());
  successor.set("expert_weight_bits", attribute_value(first.format.bits()));
  successor.set("block_size", attribute_value(first.format.block_size));
  if (first.format.bits() < 8) successor.set("accuracy_level", integer_level);
  // Without this, CUDA takes the bytes for its own shuffled layout. Older releases do not know it, so only the models
  // that are meant for a GPU get it.
  if (is_half(first.scales.type())) successor.set("weights_prepacked", std::int64_t{0});
  editor.replace(mixture, std::move(successor));
}

bool set_integer_compute(Model& model, bool is_allowed) {
  bool found = false;
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      // Older releases do not know this attribute of QMoE.
      if (node.op_type == "QMoE" && !is_allowed)
        std::erase_if(node.attributes, [](const Attribute& own) { return own.name == "accuracy_level"; });
      if (node.op_type != "MatMulNBits" || node.integer("bits", 4) != 4) continue;
      node.set("accuracy_level", is_allowed ? integer_level : 0);
      found = true;
    }
  });
  return found;
}

void fit_nbits_to_subgraphs(Model& model) {
  if (all_nodes(model.graph).size() == model.graph.nodes.size()) return;
  {
    Editor editor(model);
    for (const Node* node : all_nodes(model.graph)) {
      const Graph& graph = editor.graph_of(*node);
      const auto weight = node->op_type == "MatMulNBits" ? nbits_weight_of(editor, *node) : std::nullopt;
      if (!weight || &graph == &model.graph || node->integer("accuracy_level", 0) != integer_level) continue;
      Node fitted = *node;
      if (weight->scales.type() == ElementType::float16) {
        fitted.set("accuracy_level", std::int64_t{0});
      } else if (!weight->format.symmetric && editor.graph_of(node->input(3)) != &graph) {
        fitted.inputs[3] = editor.add_constant(graph, node->input(3), *editor.constant(node->input(3)));
      }
      editor.replace(*node, std::move(fitted));
    }
  }
  drop_dead_nodes(model);
}

std::optional<BlockWeight> nbits_weight_of(const GraphIndex& index, const Node& node) {
  const bool is_lookup = node.op_type == "GatherBlockQuantized";
  if (node.domain != runtime_domain || (!is_lookup && node.op_type != "MatMulNBits") || !node.input(4).empty())
    return std::nullopt;
  const Tensor* values = index.constant(origin_of(index, node.input(is_lookup ? 0 : 1)));
  const std::optional<Tensor> scales = read_scales(index, node.input(2));
  const bool is_symmetric = node.input(3).empty() || (is_lookup && index.producer(node.input(3), "ConstantOfShape"));
  const Tensor* zero_points = index.constant(node.input(3));
  const std::int64_t bits = node.integer("bits", 4);
  const BlockFormat format{parse_element_type(fmt::format("uint{}", bits)).value_or(ElementType::undefined),
                           static_cast<std::size_t>(node.integer("block_size", 128)), is_symmetric};
  if (!values || !scales || values->rank() < 2 || values->size() == 0 || !format.is_supported()) return std::nullopt;
  const auto outputs = static_cast<std::size_t>(values->shape()[0]);
  const std::size_t padded = values->size() / outputs * 8 / format.bits();
  BlockWeight weight{format, std::min(padded, static_cast<std::size_t>(node.integer("K", -1))), outputs, *values,
                     *scales};
  if (zero_points) weight.zero_points = *zero_points;
  const BlockShapes shapes(format, weight.inputs, outputs);
  const bool fits = values->type() == ElementType::uint8 && values->size() == element_count(shapes.values) &&
                    (scales->type() == ElementType::float32 || is_half(scales->type())) &&
                    scales->size() == element_count(shapes.scales) &&
                    weight.zero_points.size() == element_count(shapes.zero_points) &&
                    (format.symmetric || weight.zero_points.type() == ElementType::uint8);
  return fits ? std::optional(std::move(weight)) : std::nullopt;
}

}  // namespace onnxquant
