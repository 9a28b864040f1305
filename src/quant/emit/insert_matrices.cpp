// Before: MatMul(x, W), and Gather(W, ids)
// After:  MatMulNBits(x * factors, packed W), and GatherBlockQuantized(packed W, ids) * factors
//     or: MatMul(x * factors, DequantizeLinear(W)), and DequantizeLinear of the gathered rows

#include "model/ops/matrices.h"
#include "model/ops/mixtures.h"
#include "model/ops/operators.h"
#include "model/tensor/convert.h"
#include "quant/emit/emit.h"
#include "quant/lowering/matmuls.h"
#include "quant/lowering/nbits.h"
#include "quant/lowering/split_reader.h"

namespace onnxquant {
namespace {

// Returns the values, scales and zero points that DequantizeLinear takes, with a row for each input or block.
std::array<Tensor, 3> dequantizer_operands(const BlockWeight& weight) {
  const BlockFormat& format = weight.format;
  const auto columns = static_cast<std::int64_t>(weight.outputs);
  const auto as_tensor = [&](const std::vector<std::uint8_t>& numbers) {
    const unsigned sign = is_signed(format.type) ? format.middle() : 0;
    const unsigned bits = format.bits();
    std::vector<std::uint8_t> bytes(byte_count(format.type, numbers.size()));
    for (std::size_t at = 0; at < numbers.size(); ++at)
      bytes[at * bits / 8] |= static_cast<std::uint8_t>((numbers[at] ^ sign) << (at * bits % 8));
    return Tensor(format.type, {std::ssize(numbers) / columns, columns}, Buffer::own(std::move(bytes)));
  };
  const UnpackedBlocks blocks = unpack_outputs(weight, 0, weight.outputs);
  return {as_tensor(blocks.values), transposed(weight.scales), as_tensor(blocks.zero_points)};
}

class MatrixInserter {
 public:
  MatrixInserter(Editor& editor, bool nbits) : editor_(&editor), nbits_(nbits) {}

  void insert(const BlockedMatrix& matrix) {
    const BlockWeight& weight = matrix.weight;
    const std::string stem = matrix_of(*editor_, *editor_->node_named(matrix.nodes.front()))->name;
    std::optional<NbitsWeight> packed;
    if (nbits_) packed.emplace(*editor_, editor_->model().graph, stem, weight);
    std::optional<NbitsWeight> front;
    if (!weight.front.empty()) front.emplace(*editor_, editor_->model().graph, stem + "_front", weight.front[0]);
    for (const std::string& name : matrix.nodes) {
      const Node& node = *editor_->node_named(name);
      const bool is_lookup = has(node, Trait::looks_up);
      if (node.is("Gemm")) reduce_to_matmul(*editor_, node);
      if (weight.input_factors.size() > 0) apply_factors(node, stem, weight.input_factors, is_lookup);
      if (!packed) {
        dequantize_for(node, stem, weight, is_lookup);
      } else if (front) {
        const auto [first, second] = split_reader(*editor_, node, weight.format.wide_outputs, weight.outputs);
        front->replace_reader(*first);
        packed->replace_reader(*second);
      } else {
        packed->replace_reader(node);
      }
    }
  }

 private:
  // Matrices with one input have the same factors, and share the node that applies them.
  void apply_factors(const Node& node, const std::string& stem, const Tensor& factors, bool is_lookup) {
    std::string& constant = factors_[std::string(factors.data().text())];
    if (constant.empty())
      constant = editor_->add_constant(editor_->model().graph, stem + std::string(input_factors_ending), factors);
    if (is_lookup) return follow_with(*editor_, node, {.op_type = "Mul", .inputs = {"", constant}}, "_smoothed");
    std::string& scaled = scaled_[{&editor_->graph_of(node), node.input(0), constant}];
    if (scaled.empty()) {
      // The first reader is not always the first to be visited, so the new node follows the input's producer.
      const Node* producer = editor_->producer(node.input(0));
      const Graph& graph = editor_->graph_of(node);
      scaled = editor_->fresh_name(node.input(0) + "_smoothed");
      const Node multiply{.op_type = "Mul", .inputs = {node.input(0), constant}, .outputs = {scaled}};
      if (producer && &editor_->graph_of(*producer) == &graph) {
        editor_->insert_after(*producer, multiply);
      } else {
        editor_->prepend(graph, multiply);
      }
    }
    editor_->set_input(node, 0, scaled);
  }

  // ONNX Runtime fuses only a DequantizeLinear whose constants are in the reader's own graph.
  void dequantize_for(const Node& node, const std::string& stem, const BlockWeight& weight, bool is_lookup) {
    const Graph& graph = editor_->graph_of(node);
    std::vector<std::string>& constants = operands_[{&graph, &weight, is_lookup}];
    if (constants.empty()) {
      constexpr std::array endings{"_quantized", "_scale", "_zero_point"};
      for (const Tensor& operand : dequantizer_operands(weight))
        constants.push_back(editor_->add_constant(graph, stem + endings.at(constants.size()),
                                                  is_lookup ? transposed(operand) : operand));
    }
    Node dequantizer{.op_type = "DequantizeLinear", .inputs = constants};
    dequantizer.set("axis", std::int64_t{is_lookup ? -1 : 0});
    dequantizer.set("block_size", static_cast<std::int64_t>(weight.format.block_size));
    if (!is_lookup) {
      const std::string restored = editor_->compute_before(node, std::move(dequantizer), stem + "_dequantized");
      return editor_->replace(node, {.op_type = "MatMul",
                                     .inputs = {node.input(0), restored},
                                     .outputs = node.outputs,
                                     .name = node.name,
                                     .rest = node.rest});
    }
    for (const std::size_t input : {1U, 2U}) {
      dequantizer.inputs[input] = editor_->compute_before(
          node, {.op_type = "Gather", .inputs = {constants[input], node.input(1)}}, constants[input] + "_rows");
    }
    editor_->set_input(node, 0, constants[0]);
    follow_with(*editor_, node, std::move(dequantizer), "_quantized");
  }

  Editor* editor_;
  bool nbits_;
  std::map<std::string, std::string> factors_;
  std::map<std::tuple<const Graph*, std::string, std::string>, std::string> scaled_;
  std::map<std::tuple<const Graph*, const BlockWeight*, bool>, std::vector<std::string>> operands_;
};

}  // namespace

void insert_matrices(Editor& editor, const Plan& plan) {
  MatrixInserter inserter(editor, plan.lowerings.nbits);
  std::map<std::string, std::map<std::size_t, const BlockWeight*>> mixtures;
  for (const BlockedMatrix& matrix : plan.matrices) {
    if (matrix.expert_input == 0) inserter.insert(matrix);
    if (matrix.expert_input != 0) mixtures[matrix.nodes.front()][matrix.expert_input] = &matrix.weight;
  }
  for (const auto& [node, stacks] : mixtures)
    replace_mixture(editor, *editor.node_named(node), *stacks.at(expert_inputs[0]), *stacks.at(expert_inputs[1]));
}

}  // namespace onnxquant
