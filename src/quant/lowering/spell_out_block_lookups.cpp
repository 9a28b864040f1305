// Before: rows = GatherBlockQuantized(packed table, ids, scales, zero points)
// After:  Gathers of the same three constants, and arithmetic that unpacks and scales the few rows
// The runtimes of transformers.js lack that operator, or its form for packed bytes. The table is still stored once.

#include "model/passes/passes.h"
#include "quant/lowering/lowering.h"
#include "quant/lowering/nbits.h"

namespace onnxquant {
namespace {

class LookupSpeller {
 public:
  LookupSpeller(Editor& editor, const Node& lookup) : editor_(&editor), lookup_(&lookup) {}

  void spell_out(const BlockWeight& weight) {
    const std::int64_t blocks = weight.scales.shape().back();
    const auto block_size = static_cast<std::int64_t>(weight.format.block_size);
    const bool is_packed = weight.format.bits() == 4;
    const std::string ids = reshaped(lookup_->input(1), {-1});
    const auto rows_of = [&](const std::string& table) {
      return as_type(apply("Gather", {table, ids}), ElementType::float32);
    };
    const auto numbers_of = [&](const std::string& table) {
      return is_packed ? unpacked(rows_of(table)) : rows_of(table);
    };

    const std::string values =
        reshaped(numbers_of(editor_->producer(lookup_->input(0))->input(0)), {-1, blocks, block_size});
    std::string zero_points = constant(Tensor::scalar(static_cast<float>(weight.format.middle())));
    if (!weight.format.symmetric) {
      const std::int64_t padded = weight.zero_points.shape().back() * (is_packed ? 2 : 1);
      zero_points = apply("Slice", {reshaped(numbers_of(lookup_->input(3)), {-1, padded, 1}), integers({0}),
                                    integers({blocks}), integers({1})});
    }
    const std::string rows =
        apply("Mul", {apply("Sub", {values, zero_points}), reshaped(rows_of(lookup_->input(2)), {-1, blocks, 1})});
    const std::string shape = joined({apply("Shape", {lookup_->input(1)}), integers({blocks * block_size})});
    editor_->replace(*lookup_, {.op_type = "Reshape",
                                .inputs = {as_type(rows, weight.scales.type()), shape},
                                .outputs = lookup_->outputs,
                                .name = lookup_->name});
  }

 private:
  std::string add(Node node) {
    return editor_->compute_before(*lookup_, std::move(node), lookup_->output(0) + "_part");
  }
  std::string apply(std::string op_type, std::vector<std::string> inputs) {
    return add({.op_type = std::move(op_type), .inputs = std::move(inputs)});
  }
  std::string constant(Tensor tensor) {
    return editor_->add_constant(editor_->graph_of(*lookup_), lookup_->output(0) + "_constant", std::move(tensor));
  }
  std::string integers(Shape values) { return constant(Tensor::vector(std::move(values))); }
  std::string reshaped(const std::string& name, Shape shape) {
    return apply("Reshape", {name, integers(std::move(shape))});
  }
  std::string as_type(const std::string& name, ElementType type) { return add(cast_node(name, "", type)); }

  std::string joined(std::vector<std::string> parts) {
    Node concat{.op_type = "Concat", .inputs = std::move(parts)};
    concat.set("axis", std::int64_t{-1});
    return add(std::move(concat));
  }

  // Returns a row of the low and the high half for each byte.
  std::string unpacked(const std::string& bytes) {
    const std::string column = reshaped(bytes, {-1, 1});
    const std::string sixteen = constant(Tensor::scalar(16.0F));
    const std::string high = apply("Floor", {apply("Div", {column, sixteen})});
    return joined({apply("Sub", {column, apply("Mul", {high, sixteen})}), high});
  }

  Editor* editor_;
  const Node* lookup_;
};

}  // namespace

void spell_out_block_lookups(Model& model) {
  {
    Editor editor(model);
    for (const Node* node : all_nodes(model.graph)) {
      const bool is_ours = node->op_type == "GatherBlockQuantized" && editor.producer(node->input(0), "Reshape");
      if (const auto weight = is_ours ? nbits_weight_of(editor, *node) : std::nullopt)
        LookupSpeller(editor, *node).spell_out(*weight);
    }
  }
  drop_dead_nodes(model);
}

}  // namespace onnxquant
