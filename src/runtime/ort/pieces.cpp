#include "runtime/ort/pieces.h"

#include <ranges>

#include "base/error.h"
#include "base/hash_map.h"
#include "model/graph/subgraphs.h"
#include "model/tensor/convert.h"
#include "runtime/ort/values.h"

namespace onnxquant {
namespace {

// Returns the model that a piece is when its last node, an If, takes a branch. The branch must compute each of its
// outputs, since they are handed on without a copy.
std::optional<Model> with_branch(const Model& part, std::string_view name) {
  const Node& choice = part.graph.nodes.back();
  const auto attribute = std::ranges::find(choice.attributes, name, &Attribute::name);
  if (attribute == choice.attributes.end() || attribute->body.empty()) return std::nullopt;
  Model model{attribute->body.front(), part.ir_version, part.opsets, part.functions};
  Graph& graph = model.graph;
  HashSet<std::string> computed;
  for (const Node& node : graph.nodes) computed.insert(node.outputs.begin(), node.outputs.end());
  const auto is_own = [&](const ValueInfo& output) { return computed.erase(output.name) > 0; };
  if (graph.outputs.size() != choice.outputs.size() || !std::ranges::all_of(graph.outputs, is_own)) return std::nullopt;
  graph.nodes.insert(graph.nodes.begin(), part.graph.nodes.begin(), std::prev(part.graph.nodes.end()));
  graph.initializers.insert(graph.initializers.end(), part.graph.initializers.begin(), part.graph.initializers.end());
  graph.inputs = part.graph.inputs;
  return model;
}

}  // namespace

Pieces::Pieces(const Model& model, std::size_t nodes, const LoadedGraph::Context& context)
    : outputs_(names_of(model.graph.outputs)) {
  if (nodes == 0 || !load(model, nodes, {context.options, context.operators, /*is_piece=*/true})) {
    pieces_.clear();
    types_ = pieces_.emplace_back().graph.emplace(model, context).output_types();
  }
  HashSet<std::string> needed(outputs_.begin(), outputs_.end());
  for (const ValueInfo& input : model.graph.inputs) needed.insert(input.name);
  for (Piece& piece : pieces_ | std::views::reverse)
    std::ranges::copy_if(piece.inputs, std::back_inserter(piece.spent),
                         [&](const std::string& name) { return needed.insert(name).second; });
}

// An input takes its type from the piece that computes it. Its shape stays open, since ONNX Runtime enforces it and a
// declared one may be stale.
bool Pieces::load(const Model& model, std::size_t nodes, const LoadedGraph::Context& context) {
  for (Model& part : cut_into_pieces(model, nodes)) {
    for (ValueInfo& input : part.graph.inputs) {
      if (!types_.contains(input.name)) continue;
      input.type = {.element = types_.at(input.name)};
      if (input.type.element == ElementType::undefined) return false;
    }
    add(std::exchange(part, {}), nodes, context);
  }
  return !pieces_.empty();
}

void Pieces::add(const Model& part, std::size_t nodes, const LoadedGraph::Context& context) {
  Piece& piece = pieces_.emplace_back();
  piece.inputs = names_of(part.graph.inputs);
  const Node* choice = part.graph.nodes.empty() ? nullptr : &part.graph.nodes.back();
  const bool may_branch =
      choice && largest_branch(*choice) > nodes && std::ranges::count(piece.inputs, choice->input(0)) > 0;
  const auto if_false = may_branch ? with_branch(part, "else_branch") : std::nullopt;
  const auto if_true = if_false ? with_branch(part, "then_branch") : std::nullopt;
  if (!if_true) return types_.merge(piece.graph.emplace(part, context).output_types());
  piece.condition = choice->input(0);
  piece.outputs = choice->outputs;
  for (const Model* branch : {&*if_false, &*if_true})
    piece.branches.push_back(std::make_unique<Pieces>(*branch, nodes, context));
  const Pieces& branch = *piece.branches.front();
  for (std::size_t at = 0; const std::string& name : piece.outputs)
    types_[name] = branch.types_.at(branch.outputs_[at++]);
}

void Pieces::run(LoadedGraph::Values& values, std::size_t first, const std::function<void()>& before_piece) const {
  for (const Piece& piece : pieces_ | std::views::drop(first)) {
    if (before_piece) before_piece();
    if (piece.graph) {
      piece.graph->run(values);
    } else {
      const auto condition = values.find(piece.condition);
      const auto flags = condition == values.end() ? Shape{} : to_integers(to_tensor(condition->second));
      if (flags.size() != 1) fail("the condition '{}' of an If is not one value.", piece.condition);
      const Pieces& branch = *piece.branches[flags[0] != 0 ? 1 : 0];
      branch.run(values);
      // A branch may use the names of the If's outputs, in any order.
      std::vector<Ort::Value> results;
      results.reserve(branch.outputs_.size());
      for (const std::string& name : branch.outputs_) results.push_back(std::move(values.extract(name).mapped()));
      for (std::size_t at = 0; const std::string& name : piece.outputs)
        values.insert_or_assign(name, std::move(results[at++]));
    }
    for (const std::string& name : piece.spent) values.erase(name);
  }
}

std::vector<const LoadedGraph*> Pieces::graphs() const {
  std::vector<const LoadedGraph*> all;
  for (const Piece& piece : pieces_) {
    if (piece.graph) all.push_back(&*piece.graph);
    for (const auto& branch : piece.branches) std::ranges::copy(branch->graphs(), std::back_inserter(all));
  }
  return all;
}

}  // namespace onnxquant
