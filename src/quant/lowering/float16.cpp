// Before: a model in float32
// After:  its nodes compute in float16, except those that the plan lists or that have no float16 form, with one Cast
//         wherever the two types meet. Subgraphs are converted too, but their inputs and outputs keep their types.
// With `storage_only`, each constant is stored as float16 instead, and a Cast restores it under its old name.

#include <ranges>

#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "model/shapes/element_types.h"
#include "model/tensor/convert.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

using enum ElementType;
using Names = HashSet<std::string>;

ElementType cast_type(const Node& node) { return static_cast<ElementType>(node.integer("to", 0)); }

class Conversion {
 public:
  Conversion(Model& model, const Float16Plan& plan)
      : model_(&model), types_(model), editor_(model), io_tensors_(plan.io_tensors.begin(), plan.io_tensors.end()) {
    choose_nodes({plan.float32_nodes.begin(), plan.float32_nodes.end()});
  }

  void run() {
    for (const ValueInfo& input : model_->graph.inputs) {
      if (io_tensors_.contains(input.name)) changed_[input.name] = float16;
    }
    for (const Node* node : all_nodes(model_->graph)) {
      for (std::size_t input = 0; input < node->inputs.size(); ++input) connect({.node = node, .input = input});
      convert_outputs(*node);
    }
    for (const Node* node : all_nodes(model_->graph)) {
      if (node->is("Cast")) shorten_casts(*node);
    }
    for_each_graph(model_->graph, [&](Graph& graph) {
      for (auto* infos : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
        for (ValueInfo& info : *infos) {
          if (changed_.contains(info.name)) info.type.element = changed_.at(info.name);
        }
      }
    });
  }

 private:
  void choose_nodes(const Names& float32_nodes) {
    const std::vector<const Node*> nodes = all_nodes(model_->graph);
    for (const Node* node : nodes | std::views::reverse) {
      const auto signature = half_signature(*node, model_->opset(), types_);
      if (!signature || float32_nodes.contains(node->name) || node->is("QuantizeLinear")) continue;
      // A weight is dequantized to float16 if no reader needs float32. An activation's DQ must keep the scale of its Q.
      if (node->is("DequantizeLinear")) {
        const bool is_read_in_half =
            std::ranges::all_of(editor_.uses(node->output(0)), [&](const Use& use) { return wanted(use) != float32; });
        if (!is_read_in_half || editor_.producer(node->input(0), "QuantizeLinear") ||
            node->find<std::int64_t>("output_dtype"))
          continue;
      }
      halves_[node] = *signature;
    }
  }

  [[nodiscard]] ElementType type_of(const std::string& name) const {
    const auto found = changed_.find(name);
    return found == changed_.end() ? types_[name] : found->second;
  }

  // Returns the type that a reader needs, or `undefined` if either type will do.
  [[nodiscard]] ElementType wanted(const Use& use) const {
    if (use.node->is("Cast") || role_of(*use.node) == Role::reads_shape) return undefined;
    const auto half = halves_.find(use.node);
    return half != halves_.end() && half->second.inputs[use.input] ? float16 : float32;
  }

  void connect(const Use& use) {
    const std::string& name = use.node->input(use.input);
    const ElementType type = wanted(use);
    if (!types_.is_float32(name) || type == undefined || type == type_of(name)) return;
    const Tensor* constant = editor_.constant(name);
    const auto agrees = [&](const Use& other) { return wanted(other) == type; };
    if (constant && !twins_.contains(name) && !editor_.is_output(name) &&
        std::ranges::all_of(editor_.uses(name), agrees)) {
      editor_.replace_constant(name, to_float16(*constant));
      changed_[name] = float16;
    } else {
      editor_.set_input(*use.node, use.input, twin(name, type));
    }
  }

  // Returns a tensor with the same values in the other type. On first use, it is defined right where `name` is.
  std::string twin(const std::string& name, ElementType type) {
    std::string& other = twins_[name];
    if (!other.empty()) return other;
    other = editor_.fresh_name(name + '_' + std::string(name_of(type)));
    changed_[other] = type;
    if (const Tensor* constant = editor_.constant(name)) {
      editor_.define_constant(*editor_.graph_of(name), {.name = other, .tensor = to_float16(*constant)});
    } else if (const Node* producer = editor_.producer(name)) {
      editor_.insert_after(*producer, cast_node(name, other, type));
    } else {
      editor_.prepend(*editor_.graph_of(name), cast_node(name, other, type));
    }
    return other;
  }

  void convert_outputs(const Node& node) {
    const auto half = halves_.find(&node);
    if (half != halves_.end() && node.is("Cast") && half->second.outputs[0]) {
      Node narrower = node;
      narrower.set("to", static_cast<std::int64_t>(float16));
      editor_.replace(node, std::move(narrower));
    }
    for (std::size_t at = 0; const std::string& name : std::vector(node.outputs)) {
      const ElementType written = half != halves_.end() && half->second.outputs[at] ? float16 : float32;
      ++at;
      if (!types_.is_float32(name)) continue;
      const ElementType declared = io_tensors_.contains(name) ? float16 : float32;
      changed_[name] = editor_.is_output(name) ? declared : written;
      if (changed_[name] == written) continue;
      const std::string inner = twins_[name] = editor_.fresh_name(name + '_' + std::string(name_of(written)));
      changed_[inner] = written;
      editor_.rename_result(name, inner);
      editor_.insert_after(node, cast_node(inner, name, declared));
    }
  }

  // Bypasses an earlier Cast to a float type, which only rounds. A Cast to an integer type truncates, so it must stay.
  void shorten_casts(const Node& node) {
    const Node* earlier = editor_.producer(node.input(0), "Cast");
    if (earlier && (cast_type(*earlier) == float16 || cast_type(*earlier) == float32) &&
        type_of(earlier->input(0)) != string) {
      editor_.set_input(node, 0, earlier->input(0));
    } else if (const Node* same = editor_.producer(node.input(0), "Identity")) {
      editor_.set_input(node, 0, same->input(0));
    }
    if (type_of(node.input(0)) == cast_type(node)) {
      editor_.replace(node, {.op_type = "Identity",
                             .inputs = node.inputs,
                             .outputs = node.outputs,
                             .name = node.name,
                             .rest = node.rest});
    }
  }

  Model* model_;
  ElementTypes types_;  // The types before the conversion.
  Editor editor_;
  Names io_tensors_;
  std::map<const Node*, HalfSignature> halves_;
  HashMap<std::string, ElementType> changed_;
  HashMap<std::string, std::string> twins_;
};

}  // namespace

void compute_in_float16(Model& model, const Float16Plan& plan) {
  Conversion(model, plan).run();
  drop_dead_nodes(model);
  Editor editor(model);
  drop_identities(editor);
}

void store_in_float16(Model& model, const Float16Plan& plan) {
  const Names float32_nodes(plan.float32_nodes.begin(), plan.float32_nodes.end());
  const ElementTypes types(model);
  Editor editor(model);
  const auto takes_half = [&](const Use& use) {
    const auto signature = half_signature(*use.node, model.opset(), types);
    const bool is_scale = use.node->is("QuantizeLinear") || use.node->is("DequantizeLinear");
    return !float32_nodes.contains(use.node->name) && !is_scale && (!signature || signature->inputs[use.input]);
  };
  for_each_graph(model.graph, [&](Graph& graph) {
    std::vector<std::pair<Initializer*, std::string>> stored;
    for (Initializer& constant : graph.initializers) {
      // A Cast node takes more space than float16 saves on a single number.
      if (constant.tensor.type() != float32 || constant.tensor.size() < 2 || editor.is_output(constant.name)) continue;
      if (std::ranges::all_of(editor.uses(constant.name), takes_half))
        stored.emplace_back(&constant, editor.fresh_name(constant.name + "_float16"));
    }
    for (const auto& [constant, name] : stored | std::views::reverse) {
      editor.prepend(graph, cast_node(name, constant->name, float32));
      constant->name = name;
      constant->tensor = to_float16(constant->tensor);
    }
  });
}

}  // namespace onnxquant
