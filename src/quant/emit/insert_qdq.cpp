#include <cmath>

#include "base/error.h"
#include "base/parallel.h"
#include "model/ops/operators.h"
#include "model/ops/readers.h"
#include "model/tensor/convert.h"
#include "quant/emit/emit.h"
#include "quant/formats/quantize_tensor.h"

namespace onnxquant {
namespace {

// A tensor of quantized values in the graph.
struct QTensor {
  std::string stem;  // The name of the float tensor that it stands for.
  std::string name;
  std::size_t quantizer = 0;
};

// Whether the clamp is redundant, because QuantizeLinear saturates at or within its limits.
bool saturation_clamps(const Quantizer& quantizer, Interval clamp) {
  if (is_floating(quantizer.format.type)) return false;
  const auto [scale, zero_point] = quantizer.encodings.front();
  const auto level = [&](float value) { return static_cast<double>(std::nearbyint(value / scale)) + zero_point; };
  return level(clamp.low) <= static_cast<double>(lowest_integer(quantizer.format.type)) &&
         level(clamp.high) >= static_cast<double>(highest_integer(quantizer.format.type));
}

class Emitter {
 public:
  Emitter(Editor& editor, const Plan& plan, std::span<const std::string> integer_biases)
      : editor_(&editor),
        plan_(&plan),
        sites_(plan),
        integer_biases_(integer_biases.begin(), integer_biases.end()),
        folded_weights_(plan.folded_weights.begin(), plan.folded_weights.end()) {}

  void run(std::size_t threads) {
    const std::vector<const Node*> nodes = all_nodes(editor_->model().graph);
    store_constants(threads);
    for (const ValueInfo& input : editor_->model().graph.inputs) quantize_input(input.name);
    for (const Node* node : nodes) {
      if (replace_clamp(*node)) continue;
      if (integer_biases_.contains(node->name)) quantize_bias(*node);
      for (std::size_t input = 0; input < node->inputs.size(); ++input) connect_input(*node, input);
      for (const std::string& output : std::vector(node->outputs)) quantize_result(*node, output);
    }
  }

 private:
  using Parameters = std::pair<std::string, std::string>;

  void store_constants(std::size_t threads) {
    std::vector<std::pair<std::string, std::size_t>> constants;
    for (std::size_t at = 0; at < plan_->quantizers.size(); ++at) {
      for (const Site& site : plan_->quantizers[at].sites) {
        if (plan_->quantizers[at].enabled && editor_->constant(site.tensor) &&
            constants_.try_emplace({site.tensor, at}).second) {
          constants.emplace_back(site.tensor, at);
        }
      }
    }
    std::vector<Tensor> quantized(constants.size());
    parallel_for(constants.size(), threads, [&](std::size_t at) {
      quantized[at] = quantize_weight(*editor_->constant(constants[at].first), plan_->quantizers[constants[at].second]);
    });
    HashMap<std::string, std::string> descriptions;
    for_each_graph(editor_->model().graph, [&](const Graph& graph) {
      for (const Initializer& stored : graph.initializers) descriptions[stored.name] = stored.rest;
    });
    for (std::size_t at = 0; at < constants.size(); ++at) {
      const std::string& name = constants[at].first;
      const std::string& stored = constants_[constants[at]] = editor_->fresh_name(name + "_quantized");
      editor_->define_constant(*editor_->graph_of(name),
                               {.name = stored, .tensor = std::move(quantized[at]), .rest = descriptions[name]});
    }
  }

  Parameters add_parameters(const Graph& graph, const std::string& stem, ElementType type,
                            std::span<const Encoding> encodings, const Shape& shape) {
    std::vector<float> scales;
    std::vector<double> zero_points;
    for (const Encoding& encoding : encodings) {
      scales.push_back(encoding.scale);
      zero_points.push_back(encoding.zero_point);
    }
    return {editor_->add_constant(graph, stem + "_scale", Tensor::of(shape, std::move(scales))),
            editor_->add_constant(graph, stem + "_zero_point", from_doubles(type, shape, zero_points))};
  }

  static Node make_node(std::string op_type, const std::string& stem, const std::string& input,
                        const Parameters& parameters, const std::string& output, std::optional<std::size_t> axis) {
    Node node{
        .inputs = {input, parameters.first, parameters.second}, .outputs = {output}, .name = stem + '_' + op_type};
    node.op_type = std::move(op_type);
    if (axis) node.set("axis", static_cast<std::int64_t>(*axis));
    return node;
  }

  // Each graph has its own scales, since runtimes fuse only within one.
  Node make_node(std::string op_type, const Graph& graph, const QTensor& quantized, const std::string& input,
                 const std::string& output) {
    const Quantizer& quantizer = plan_->quantizers[quantized.quantizer];
    auto [parameters, is_new] = parameters_.try_emplace({&graph, quantized.quantizer});
    if (is_new) {
      const Tensor* weight = editor_->constant(quantizer.sites.front().tensor);
      const Shape shape = weight ? parameter_shape(weight->shape(), quantizer.axis, quantizer.block_size) : Shape{};
      parameters->second = add_parameters(graph, quantized.stem, quantizer.format.type, quantizer.encodings, shape);
    }
    Node node = make_node(std::move(op_type), quantized.stem, input, parameters->second, output, quantizer.axis);
    if (quantizer.block_size > 0) node.set("block_size", static_cast<std::int64_t>(quantizer.block_size));
    // Rows that are gathered from a table have the table's columns as their last axis.
    if (quantizer.axis && !editor_->constant(input)) node.set("axis", std::int64_t{-1});
    return node;
  }

  std::string dequantized_for(const Node& reader, const QTensor& quantized) {
    const Graph& graph = editor_->graph_of(reader);
    std::string& name = dequantized_[{&graph, quantized.name}];
    if (name.empty()) {
      name = editor_->fresh_name(quantized.stem + "_dequantized");
      // ONNX Runtime's fusion for blocked weights fails unless the quantized weight is in the reader's own graph.
      const bool needs_copy =
          plan_->quantizers[quantized.quantizer].block_size > 0 && editor_->graph_of(quantized.name) != &graph;
      const std::string source = needs_copy
                                     ? editor_->add_constant(graph, quantized.name, *editor_->constant(quantized.name))
                                     : quantized.name;
      editor_->insert_before(reader, make_node("DequantizeLinear", graph, quantized, source, name));
    }
    return name;
  }

  // Inserts a DequantizeLinear that writes the tensor `name`, right after `anchor`.
  void dequantize_as(const Node& anchor, const QTensor& quantized, const std::string& name) {
    const Graph& graph = editor_->graph_of(anchor);
    editor_->insert_after(anchor, make_node("DequantizeLinear", graph, quantized, quantized.name, name));
    dequantized_[{&graph, quantized.name}] = name;
  }

  void connect_input(const Node& node, std::size_t input) {
    const std::string& tensor = node.input(input);
    const auto own = sites_.at_input(node, input);
    std::string source = tensor;
    if (const auto found = results_.find(tensor); found != results_.end()) {
      // A node that reads only the shape can take it from the quantized tensor.
      source = role_of(node) == Role::reads_shape ? found->second.name : dequantized_for(node, found->second);
    }
    if (own && editor_->constant(tensor)) {
      const QTensor quantized{.stem = tensor, .name = constants_.at({tensor, *own}), .quantizer = *own};
      source = restore_constant(node, quantized);
    } else if (own) {
      const Graph& graph = editor_->graph_of(node);
      auto [quantized, is_new] =
          inputs_.try_emplace({&graph, tensor, *own}, QTensor{.stem = tensor, .quantizer = *own});
      if (is_new) {
        quantized->second.name = editor_->fresh_name(tensor + "_quantized");
        editor_->insert_before(node,
                               make_node("QuantizeLinear", graph, quantized->second, source, quantized->second.name));
      }
      source = dequantized_for(node, quantized->second);
    }
    if (source != tensor) editor_->set_input(node, input, source);
  }

  std::string restore_constant(const Node& reader, const QTensor& quantized) {
    const Quantizer& quantizer = plan_->quantizers[quantized.quantizer];
    if (has(reader, Trait::looks_up) && quantizer.block_size == 0) return gather_quantized(reader, quantized);
    if (!folded_weights_.contains(reader.name) || !can_be_folded(quantizer)) return dequantized_for(reader, quantized);
    std::string& name = folded_[{&editor_->graph_of(reader), quantized.name}];
    if (name.empty()) name = insert_folded_weight(*editor_, reader, quantized.stem, quantized.name, quantizer);
    return name;
  }

  // Gathers quantized rows and dequantizes only those, which spares the runtime from dequantizing the whole table.
  std::string gather_quantized(const Node& gather, const QTensor& table) {
    const std::string rows = gather.output(0);  // NOLINT(performance-unnecessary-copy-initialization): it is renamed.
    if (sites_.at_producer(rows)) return dequantized_for(gather, table);
    const QTensor quantized{
        .stem = rows, .name = editor_->fresh_name(rows + "_quantized"), .quantizer = table.quantizer};
    editor_->rename_result(rows, quantized.name);
    if (plan_->quantizers[table.quantizer].axis == 0U) {
      restore_rows(gather, table, rows);
    } else {
      dequantize_as(gather, quantized, rows);
    }
    return table.name;
  }

  // A table with a scale for each row has its scales looked up too: rows = (Cast(values) - zero_point) * scale
  void restore_rows(const Node& gather, const QTensor& table, const std::string& rows) {
    const Node* last = &editor_->insert_after(
        gather, cast_node(gather.output(0), editor_->fresh_name(rows + "_cast"), ElementType::float32));
    const auto apply = [&](const char* op_type, const char* role, const std::string& result, const auto& part) {
      std::vector<float> values;
      for (const Encoding& encoding : plan_->quantizers[table.quantizer].encodings)
        values.push_back(static_cast<float>(encoding.*part));
      const bool is_uniform = std::ranges::count(values, values.front()) == std::ssize(values);
      std::string& stored = folded_[{nullptr, table.name + role}];
      if (stored.empty()) {
        const Tensor column = is_uniform ? Tensor::scalar(values.front()) : Tensor::of({std::ssize(values), 1}, values);
        stored = editor_->add_constant(*editor_->graph_of(table.name), table.stem + role, column);
      }
      const std::string operand =
          is_uniform ? stored
                     : editor_->compute_before(gather, {.op_type = "Gather", .inputs = {stored, gather.input(1)}},
                                               rows + role);
      last = &editor_->insert_after(*last,
                                    {.op_type = op_type, .inputs = {last->output(0), operand}, .outputs = {result}});
    };
    apply("Sub", "_row_offset", editor_->fresh_name(rows + "_centred"), &Encoding::zero_point);
    apply("Mul", "_row_scale", rows, &Encoding::scale);
  }

  void quantize_input(const std::string& tensor) {
    const auto quantizer = sites_.at_producer(tensor);
    if (!quantizer) return;
    const Graph& graph = editor_->model().graph;
    const QTensor quantized{
        .stem = tensor, .name = editor_->fresh_name(tensor + "_quantized"), .quantizer = *quantizer};
    editor_->prepend(graph, make_node("QuantizeLinear", graph, quantized, tensor, quantized.name));
    results_[tensor] = quantized;
  }

  void quantize_result(const Node& node, const std::string& tensor) {
    const auto quantizer = sites_.at_producer(tensor);
    if (!quantizer) return;
    const QTensor quantized{
        .stem = tensor, .name = editor_->fresh_name(tensor + "_quantized"), .quantizer = *quantizer};
    const bool is_output = editor_->is_output(tensor);
    const std::string source = is_output ? editor_->fresh_name(tensor + "_float") : tensor;
    if (is_output) editor_->rename_result(tensor, source);
    const Node& added = editor_->insert_after(
        node, make_node("QuantizeLinear", editor_->graph_of(node), quantized, source, quantized.name));
    if (is_output) dequantize_as(added, quantized, tensor);
    results_[tensor] = quantized;
  }

  bool replace_clamp(const Node& node) {
    const auto input = results_.find(node.input(0));
    const auto clamp = clamp_interval(*editor_, node);
    if (input == results_.end() || !clamp || sites_.at_input(node, 0)) return false;
    const std::size_t quantizer = input->second.quantizer;
    if (sites_.at_producer(node.output(0)) != quantizer || !saturation_clamps(plan_->quantizers[quantizer], *clamp))
      return false;

    const QTensor quantized{.stem = node.output(0), .name = input->second.name, .quantizer = quantizer};
    dequantize_as(node, quantized, quantized.stem);
    editor_->remove(node);
    results_[quantized.stem] = quantized;
    return true;
  }

  void quantize_bias(const Node& node) {
    const auto input = sites_.reaching(node, 0);
    const auto weight = sites_.at_input(node, 1);
    if (!input || !weight) return;
    const std::string& bias = node.input(2);
    std::vector<Encoding> encodings;
    for (const Encoding& encoding : plan_->quantizers[*weight].encodings) {
      encodings.push_back({.scale = encoding.scale * plan_->quantizers[*input].encodings.front().scale});
    }
    std::vector<std::int32_t> quantized;
    for (const float value : editor_->constant(bias)->values<float>()) {
      const float scale = encodings[quantized.size() % encodings.size()].scale;
      const double level = std::nearbyint(static_cast<double>(value) / scale);
      if (!std::isnormal(scale) || std::abs(level) > std::numeric_limits<std::int32_t>::max()) {
        fail(
            "the bias of node '{}' does not fit int32 at these scales. Widen them, or take the node out of "
            "'integer_biases'.",
            node.name);
      }
      quantized.push_back(static_cast<std::int32_t>(level));
    }
    const Graph& graph = editor_->graph_of(node);
    const bool per_channel = plan_->quantizers[*weight].axis.has_value();
    const std::string stored = editor_->add_constant(
        graph, bias + "_quantized", Tensor::of(editor_->constant(bias)->shape(), std::move(quantized)));
    const Parameters parameters = add_parameters(graph, bias, ElementType::int32, encodings,
                                                 per_channel ? Shape{std::ssize(encodings)} : Shape{});
    const std::string restored = editor_->fresh_name(bias + "_dequantized");
    editor_->insert_before(node, make_node("DequantizeLinear", bias, stored, parameters, restored,
                                           per_channel ? std::optional<std::size_t>(0) : std::nullopt));
    editor_->set_input(node, 2, restored);
  }

  Editor* editor_;
  const Plan* plan_;
  SiteMap sites_;
  HashSet<std::string> integer_biases_;
  HashSet<std::string> folded_weights_;

  HashMap<std::pair<std::string, std::size_t>, std::string> constants_;
  HashMap<std::string, QTensor> results_;
  HashMap<std::tuple<const Graph*, std::string, std::size_t>, QTensor> inputs_;
  HashMap<std::pair<const Graph*, std::string>, std::string> dequantized_;
  HashMap<std::pair<const Graph*, std::string>, std::string> folded_;
  HashMap<std::pair<const Graph*, std::size_t>, Parameters> parameters_;
};

}  // namespace

void insert_qdq(Editor& editor, const Plan& plan, std::span<const std::string> integer_biases, std::size_t threads) {
  Emitter(editor, plan, integer_biases).run(threads);
}

}  // namespace onnxquant
