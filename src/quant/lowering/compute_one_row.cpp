// Before: y = Gather(f(x), the first or the last row), where f treats each row by itself
// After:  y = Gather(f(Gather(x, that row)), that row)
// A transformer that classifies reads only one token. So after its last attention, the other tokens need no work.

#include "model/ops/operators.h"
#include "model/passes/match.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

constexpr std::int64_t row_axis = -2;
// A tensor that is cut down to one row is named after the whole one, with this ending.
constexpr const char* row_ending = "_of_one_row";

struct OneRow {
  const Node* gather = nullptr;
  std::int64_t row = 0;
  std::vector<const Node*> nodes;                  // Nothing but that row is read of their results.
  std::map<std::string, std::vector<Use>> inputs;  // The tensors with rows that those and the Gather read.
};

// The results of Q/DQ nodes have no declared types.
std::optional<std::size_t> rank_of(const GraphIndex& index, const std::string& name) {
  const Node* producer = index.producer(name);
  const bool converts = !index.rank(name) && producer && has(*producer, Trait::converts) && producer->output(0) == name;
  return converts ? rank_of(index, producer->input(0)) : index.rank(name);
}

// Returns the inputs whose rows become the node's, or nothing if one row of its result depends on other rows.
std::vector<std::size_t> row_inputs(const GraphIndex& index, const Node& node) {
  const std::size_t rank = rank_of(index, node.output(0)).value_or(0);
  if (rank < 2 || node.outputs.size() != 1) return {};
  if (node.is("MatMul") || (node.domain == runtime_domain && node.op_type == "MatMulIntegerToFloat"))
    return rank_of(index, node.input(0)) == rank ? std::vector<std::size_t>{0} : std::vector<std::size_t>{};
  if (node.is("QuantizeLinear") || node.is("DequantizeLinear"))
    return index.rank(node.input(1)) == 0U ? std::vector<std::size_t>{0} : std::vector<std::size_t>{};
  const bool is_row_norm = has(node, Trait::scales_last_axis) && is_last_axis(node.integer("axis", -1), rank);
  if (!has(node, Trait::pointwise) && !is_row_norm && !averages_last_axis(index, &node, rank)) return {};
  std::vector<std::size_t> inputs;
  for (std::size_t at = 0; at < node.inputs.size(); ++at) {
    if (node.input(at).empty()) continue;
    const auto own = rank_of(index, node.input(at));
    if (!own) return {};
    // An operand that is broadcast over the rows has only one, which is both its first and its last.
    if (*own >= 2) inputs.push_back(at);
  }
  return inputs;
}

// Whether a Gather on this tensor might come between a node and the Q/DQ that the runtime fuses with it.
bool is_inside_integer_kernel(const GraphIndex& index, const std::string& name) {
  const auto is_dequantized = [&](const std::string& own) {
    return index.producer(own, "DequantizeLinear") != nullptr;
  };
  const Node* producer = index.producer(name);
  return is_dequantized(name) || (producer && std::ranges::any_of(producer->inputs, is_dequantized));
}

std::optional<OneRow> match_one_row(const Editor& editor, const Node& node) {
  const Tensor* position = node.is("Gather") ? editor.constant(node.input(1)) : nullptr;
  if (!position || position->size() != 1) return std::nullopt;
  const auto rank = static_cast<std::int64_t>(rank_of(editor, node.input(0)).value_or(0));
  const std::int64_t axis = node.integer("axis", 0);
  OneRow found{.gather = &node, .row = to_integers(*position).front(), .inputs = {{node.input(0), {{&node, 0}}}}};
  if (rank < 2 || (axis != row_axis && axis != rank + row_axis) || (found.row != 0 && found.row != -1))
    return std::nullopt;

  for (std::vector waiting{node.input(0)}; !waiting.empty();) {
    const std::string name = std::move(waiting.back());
    waiting.pop_back();
    const Node* producer = editor.producer(name);
    if (!producer || editor.is_output(name) || &editor.graph_of(*producer) != &editor.graph_of(node) ||
        !found.inputs.contains(name) || found.inputs.at(name).size() != editor.uses(name).size())
      continue;
    const std::vector<std::size_t> inputs = row_inputs(editor, *producer);
    if (inputs.empty()) continue;
    found.nodes.push_back(producer);
    found.inputs.erase(name);
    for (const std::size_t at : inputs)
      found.inputs[waiting.emplace_back(producer->input(at))].push_back({producer, at});
  }
  const auto multiplies = [](const Node* own) { return has(*own, Trait::matmul | Trait::integer_kernel); };
  const auto parts_kernel = [&](const auto& input) { return is_inside_integer_kernel(editor, input.first); };
  if (std::ranges::none_of(found.nodes, multiplies) || std::ranges::any_of(found.inputs, parts_kernel))
    return std::nullopt;
  return found;
}

// The result keeps its element type, which cannot be inferred after one of ONNX Runtime's own operators.
void rename_reshaped(Editor& editor, const Node& node, const std::string& name) {
  const std::string old = node.output(0);  // NOLINT(performance-unnecessary-copy-initialization): it changes.
  const ElementType element = editor.type(old).element;
  editor.rename_result(old, name);
  editor.redirect_uses(old, name);
  if (element != ElementType::undefined) editor.declare_type(editor.graph_of(node), name, {.element = element});
}

void keep_one_row(Editor& editor, const OneRow& found) {
  const Graph& graph = editor.graph_of(*found.gather);
  const std::string row = editor.add_constant(graph, found.gather->name + row_ending, Tensor::vector(Shape{found.row}));
  for (const auto& [name, uses] : found.inputs) {
    const std::string picked = editor.fresh_name(name + row_ending);
    Node pick{.op_type = "Gather", .inputs = {name, row}, .outputs = {picked}};
    pick.set("axis", row_axis);
    const Node* producer = editor.graph_of(name) == &graph ? editor.producer(name) : nullptr;
    producer ? editor.insert_after(*producer, std::move(pick)) : editor.prepend(graph, std::move(pick));
    for (const auto& [reader, input] : uses) editor.set_input(*reader, input, picked);
  }
  // These have other shapes now, so they lose the names under which those are declared.
  for (const Node* node : found.nodes) rename_reshaped(editor, *node, editor.fresh_name(node->output(0) + row_ending));
}

}  // namespace

void compute_one_row(Editor& editor) { rewrite_each(editor, match_one_row, keep_one_row); }

void compute_all_rows(Editor& editor) {
  for (const Node* node : all_nodes(editor.model().graph)) {
    const std::string cut = node->output(0);  // NOLINT(performance-unnecessary-copy-initialization): it changes.
    const std::size_t ending = cut.rfind(row_ending);
    if (ending == std::string::npos) continue;
    const std::string whole = cut.substr(0, ending);
    if (node->is("Gather")) {
      editor.redirect_uses(cut, std::string(node->input(0)));
      editor.remove(*node);
    } else if (!editor.graph_of(whole)) {
      rename_reshaped(editor, *node, whole);
    }
  }
}

}  // namespace onnxquant
