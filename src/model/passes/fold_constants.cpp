// Before: a node whose inputs are all constants
// After:  its outputs as constants, computed by ONNX Runtime
// Q/DQ nodes are not folded, since they are the model's own quantization. Nor is a node that would bloat the file.

#include <set>

#include "base/limits.h"
#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "model/shapes/schema_inference.h"
#include "model/tensor/convert.h"
#include "onnxquant/error.h"

namespace onnxquant {
namespace {

constexpr std::size_t free_growth_bytes = std::size_t{64} << 10U;

struct Foldable {
  const Node* node;
  std::vector<ValueInfo> outputs;
  std::size_t added_bytes = 0;  // The size of the outputs, less that of the inputs which folding frees.
};

bool keeps_bytes(const Node& node) {
  return node.is("Reshape") || node.is("Squeeze") || node.is("Unsqueeze") || node.is("Flatten");
}

// The CPU traps on an integer division by 0, and on dividing the lowest integer by -1.
bool may_trap(const Editor& editor, const Node& node) {
  if (!node.is("Div") && !node.is("Mod")) return false;
  const auto holds = [&](std::size_t input, const auto& is_it) {
    const Tensor* tensor = editor.constant(node.input(input));
    return tensor && is_integer(tensor->type()) && std::ranges::any_of(to_doubles(*tensor), is_it);
  };
  return holds(1, [](double value) { return value == 0; }) || (holds(1, [](double value) { return value == -1; }) &&
                                                               holds(0, [](double value) { return value <= -0x1p31; }));
}

// A tied table is stored once for two operators, of which one needs another shape.
bool reshapes_packed_table(const Editor& editor, const Node& node) {
  const Node* reader = node.is("Reshape") ? editor.sole_consumer(node.output(0)) : nullptr;
  return reader && reader->op_type == "GatherBlockQuantized";
}

bool may_fold(const Editor& editor, const Node& node) {
  if (reshapes_packed_table(editor, node)) return false;
  const auto is_constant = [&](const std::string& name) { return name.empty() || editor.constant(name); };
  return node.is_standard() && !node.inputs.empty() && std::ranges::all_of(node.inputs, is_constant) &&
         !node.has_body() && role_of(node) != Role::draws_random && !node.is("Identity") &&
         !node.is("QuantizeLinear") && !node.is("DequantizeLinear") && !may_trap(editor, node);
}

// Returns the size of the largest constant that a node's result is about to be combined with, as a LoRA update is with
// its weight. That constant is then no longer needed.
std::size_t merged_bytes(const Editor& editor, const Node& node) {
  constexpr int most_steps = 8;
  const auto is_derived = [&](const std::string& name, const auto& self, int depth) -> bool {
    const Node* producer = editor.producer(name);
    if (!producer || depth == 0) return name.empty() || editor.constant(name);
    return !producer->inputs.empty() && !producer->has_body() &&
           std::ranges::all_of(producer->inputs,
                               [&](const std::string& input) { return self(input, self, depth - 1); });
  };
  std::size_t largest = 0;
  const Node* reader = editor.sole_consumer(node.output(0));
  for (int step = 0; reader && step < most_steps && is_derived(reader->output(0), is_derived, most_steps + 2); ++step) {
    for (const std::string& name : reader->inputs) {
      if (editor.constant(name)) largest = std::max(largest, editor.constant(name)->data().size());
    }
    reader = editor.sole_consumer(reader->output(0));
  }
  return largest;
}

std::optional<Foldable> match_foldable(const Editor& editor, const Node& node, bool merges_weights) {
  if (!may_fold(editor, node)) return std::nullopt;
  std::list<SymbolicTensor> storage;
  std::vector<const SymbolicTensor*> inputs;
  std::size_t input_bytes = 0;
  std::size_t largest_bytes = 0;
  std::size_t freed_bytes = 0;
  std::set<const Tensor*> counted{nullptr};
  for (const std::string& name : node.inputs) {
    const Tensor* tensor = editor.constant(name);
    inputs.push_back(tensor ? &storage.emplace_back(SymbolicTensor::of(*tensor)) : nullptr);
    const std::size_t bytes = counted.insert(tensor).second ? tensor->data().size() : 0;
    input_bytes += bytes;
    if (bytes > 0 && std::ranges::all_of(editor.uses(name), [&](const Use& use) { return use.node == &node; }))
      freed_bytes += bytes;
    largest_bytes = std::max(largest_bytes, bytes);
  }
  Sizes sizes;
  const auto inferred = infer_by_schema(node, editor.model().opset(), inputs, sizes);
  if (!inferred) return std::nullopt;

  Foldable foldable{.node = &node};
  double output_bytes = 0;
  for (std::size_t index = 0; index < inferred->size(); ++index) {
    const ElementType element = (*inferred)[index].element;
    const auto shape = constants_of((*inferred)[index].shape);
    if (!shape || traits(element).bits == 0 || node.outputs[index].empty()) return std::nullopt;
    std::vector<Dim> dims;
    double bytes = traits(element).bits / 8.0;
    for (const std::int64_t size : *shape) {
      dims.push_back({.size = size});
      bytes *= static_cast<double>(size);
    }
    output_bytes += bytes;
    foldable.outputs.push_back({.name = node.outputs[index], .type = {.element = element, .shape = std::move(dims)}});
  }
  // Allowing twice the inputs' size still folds a weight that is padded, repeated, or cast from float16.
  const std::size_t allowed =
      node.is("Cast") ? 2 * input_bytes : std::max(std::min(2 * input_bytes, most_folded_bytes), largest_bytes);
  if (output_bytes > static_cast<double>(std::max(free_growth_bytes, allowed)) &&
      (!merges_weights || output_bytes > static_cast<double>(merged_bytes(editor, node))))
    return std::nullopt;
  foldable.added_bytes = std::max(static_cast<std::size_t>(output_bytes), freed_bytes) - freed_bytes;
  return foldable;
}

// Builds a model without inputs that computes the outputs of all `nodes`, in order.
Model model_of(const Editor& editor, std::span<const Foldable> nodes) {
  Model model{.ir_version = editor.model().ir_version, .opsets = {{.version = editor.model().opset()}}};
  HashSet<std::string> stored{""};
  for (const auto& [node, outputs, added_bytes] : nodes) {
    model.graph.nodes.push_back(*node);
    model.graph.outputs.insert(model.graph.outputs.end(), outputs.begin(), outputs.end());
    for (const std::string& name : node->inputs) {
      if (stored.insert(name).second)
        model.graph.initializers.push_back({.name = name, .tensor = *editor.constant(name)});
    }
  }
  return model;
}

class ConstantFolder {
 public:
  ConstantFolder(Editor& editor, ConstantRunner runner, std::size_t& spare_bytes, Log& log, bool merges_weights)
      : editor_(&editor), run_(runner), spare_bytes_(&spare_bytes), log_(&log), merges_weights_(merges_weights) {}

  // Folds in waves, each of which takes the nodes whose inputs the previous wave made constant. Starting an ONNX
  // Runtime session costs more than running most nodes, so the nodes of a wave share sessions.
  bool run() {
    std::vector<const Node*> wave = all_nodes(editor_->model().graph);
    while (!wave.empty()) {
      HashSet<const Node*> seen;
      for (const Node* node : wave) {
        if (editor_->contains(*node) && seen.insert(node).second) consider(*node);
      }
      flush();
      wave = std::exchange(next_, {});
    }
    return changed_;
  }

 private:
  static constexpr std::size_t batch_bytes = std::size_t{64} << 20U;

  void consider(const Node& node) {
    std::optional<Foldable> foldable = match_foldable(*editor_, node, merges_weights_);
    if (!foldable) return;
    if (foldable->added_bytes > *spare_bytes_) {
      log_->detail("node '{}' is not folded: the model's constants have grown to their limit.", node.name);
      return;
    }
    *spare_bytes_ -= foldable->added_bytes;
    const Tensor& data = editor_->constant(node.input(0)) ? *editor_->constant(node.input(0)) : empty_;
    Shape shape;
    for (const Dim& dim : foldable->outputs[0].type.shape.value_or(std::vector<Dim>{})) shape.push_back(dim.size);
    if (keeps_bytes(node) && element_count(shape) == data.size()) {
      store(node, {data.reshaped(shape)});
      return;
    }
    pending_bytes_ += data.data().size();
    pending_.push_back(std::move(*foldable));
    if (pending_bytes_ > batch_bytes) flush();
  }

  void flush() {
    fold(std::exchange(pending_, {}));
    pending_bytes_ = 0;
  }

  void fold(std::span<const Foldable> nodes) {
    if (nodes.empty()) return;
    std::vector<Tensor> values;
    try {
      values = run_(model_of(*editor_, nodes));
    } catch (const Error& error) {
      // A node in a branch that never runs may fail in a correct model. Bisection finds it, and folds the others.
      if (nodes.size() == 1) {
        log_->detail("node '{}' is not folded: {}", nodes[0].node->name, error.what());
      } else {
        fold(nodes.first(nodes.size() / 2));
        fold(nodes.subspan(nodes.size() / 2));
      }
      return;
    }
    for (auto value = values.begin(); const Foldable& foldable : nodes) {
      const auto first = std::exchange(value, value + std::ssize(foldable.outputs));
      store(*foldable.node, {first, value});
    }
  }

  void store(const Node& node, std::vector<Tensor> values) {
    for (const std::string& output : node.outputs) {
      for (const Use& use : editor_->uses(output)) next_.push_back(use.node);
    }
    editor_->replace_with_constants(node, std::move(values));
    changed_ = true;
  }

  Editor* editor_;
  ConstantRunner run_;
  std::size_t* spare_bytes_;
  Log* log_;
  bool merges_weights_;
  Tensor empty_;
  std::vector<Foldable> pending_;
  std::size_t pending_bytes_ = 0;
  std::vector<const Node*> next_;
  bool changed_ = false;
};

}  // namespace

bool fold_constants(Editor& editor, ConstantRunner run, std::size_t& spare_bytes, Log& log, bool merges_weights) {
  return ConstantFolder(editor, run, spare_bytes, log, merges_weights).run();
}

}  // namespace onnxquant
