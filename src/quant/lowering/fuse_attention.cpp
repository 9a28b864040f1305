// Before: attention that is spelled out, from the Reshapes that split the heads to the one that joins them
// After:  MultiHeadAttention(q, k, v); or with a mask, If(the mask is all zeros) { that } else { that with the mask }
// Without a mask, ONNX Runtime's kernel works in tiles that stay in the cache, and never writes all scores. A text that
// is not padded has a mask of zeros.

#include "model/graph/proto.h"
#include "model/ops/operators.h"
#include "model/ops/spelled_attention.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

class AttentionFuser {
 public:
  explicit AttentionFuser(Editor& editor) : editor_(&editor) {}

  void fuse(const SpelledAttention& found) {
    const Node& last = *found.last;
    editor_->import_domain(runtime_domain, 1);
    Node fused{.op_type = "MultiHeadAttention",
               .inputs = {found.operands.begin(), found.operands.end()},
               .domain = std::string(runtime_domain)};
    fused.set("num_heads", found.heads);
    fused.set("scale", found.scale);
    if (!found.masks.empty()) fused = with_mask(found, fused);
    fused.name = last.name;
    fused.outputs = last.outputs;
    editor_->replace(last, std::move(fused));
  }

 private:
  // Layers that have the same mask share the nodes that test it.
  std::string is_all_zeros(const Node& anchor, const std::string& mask) {
    std::string& name = tests_[{&editor_->graph_of(anchor), mask}];
    if (!name.empty()) return name;
    Node total{.op_type = "ReduceL1", .inputs = {mask}};
    total.set("keepdims", std::int64_t{0});
    const std::string zero = editor_->add_constant(editor_->graph_of(anchor), mask + "_zero", Tensor::scalar(0.0F));
    const std::string sum = editor_->compute_before(anchor, std::move(total), mask + "_total");
    return name = editor_->compute_before(anchor, {.op_type = "Equal", .inputs = {sum, zero}}, mask + "_is_zero");
  }

  // Appends a node to a branch, and returns its output.
  std::string append(Graph& branch, Node node, const std::string& hint) {
    node.outputs = {editor_->fresh_name(hint)};
    node.name = node.output(0) + '_' + node.op_type;
    return branch.nodes.emplace_back(std::move(node)).output(0);
  }

  std::string constant(Graph& branch, const std::string& hint, Tensor value) {
    return branch.initializers.emplace_back(editor_->fresh_name(hint), std::move(value)).name;
  }

  // The kernel broadcasts a mask only over the batch and the heads, so the branch expands it to (1, 1, queries, keys).
  std::string expanded(Graph& branch, const std::string& mask, const SpelledAttention& found) {
    const auto& shape = editor_->type(mask).shape;
    const auto is_long = [&](std::size_t axis) { return (*shape)[axis].size > 1; };
    if (shape && shape->size() == 4 && is_long(2) && is_long(3)) return mask;
    const auto numbers = [&](Shape values) {
      return constant(branch, mask + "_sizes", Tensor::vector(std::move(values)));
    };
    Node sizes{.op_type = "Concat", .inputs = {numbers({1, 1})}};
    sizes.set("axis", std::int64_t{0});
    for (const std::string& operand : std::span(found.operands).first(2)) {
      const std::string all = append(branch, {.op_type = "Shape", .inputs = {operand}}, operand + "_shape");
      sizes.inputs.push_back(append(branch, {.op_type = "Gather", .inputs = {all, numbers({1})}}, operand + "_length"));
    }
    const std::string wanted = append(branch, std::move(sizes), mask + "_shape");
    return append(branch, {.op_type = "Expand", .inputs = {mask, wanted}}, mask + "_expanded");
  }

  std::string without_nan(Graph& branch, const std::string& name) {
    const std::string zero = constant(branch, name + "_zero", Tensor::scalar(0.0F));
    const std::string is_nan = append(branch, {.op_type = "IsNaN", .inputs = {name}}, name + "_is_nan");
    return append(branch, {.op_type = "Where", .inputs = {is_nan, zero, name}}, name + "_guarded");
  }

  Node with_mask(const SpelledAttention& found, const Node& attention) {
    constexpr std::size_t mask_input = 5;
    const Node& last = *found.last;
    const std::string mask =
        found.masks.size() == 1
            ? found.masks.front()
            : editor_->compute_before(last, {.op_type = "Add", .inputs = found.masks}, found.scores + "_mask");
    Node choice{.op_type = "If", .inputs = {is_all_zeros(last, mask)}};
    for (const bool is_masked : {false, true}) {
      Graph branch = named_graph(is_masked ? "masked" : "unmasked");
      Node own = attention;
      if (is_masked) own.set_input(mask_input, expanded(branch, mask, found));
      std::string result = append(branch, std::move(own), last.output(0) + (is_masked ? "_masked" : "_unmasked"));
      if (is_masked && found.replaces_nan) result = without_nan(branch, result);
      branch.outputs = {{.name = result, .type = editor_->type(last.output(0))}};
      choice.attributes.push_back({.name = is_masked ? "else_branch" : "then_branch", .body = {std::move(branch)}});
    }
    return choice;
  }

  Editor* editor_;
  std::map<std::pair<const Graph*, std::string>, std::string> tests_;
};

}  // namespace

void fuse_attention(Editor& editor) {
  AttentionFuser fuser(editor);
  rewrite_each(editor, attention_around, [&](Editor&, const SpelledAttention& found) { fuser.fuse(found); });
}

}  // namespace onnxquant
