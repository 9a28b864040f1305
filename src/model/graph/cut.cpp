
#include "base/hash_map.h"
#include "model/graph/subgraphs.h"

namespace onnxquant {
namespace {

class Cutter {
 public:
  Cutter(const Model& model, std::size_t nodes) : model_(&model), nodes_(nodes) {
    const Graph& graph = model.graph;
    for (const ValueInfo& input : graph.inputs) sources_[input.name].input = &input;
    for (const Initializer& stored : graph.initializers) sources_[stored.name].stored = &stored;
    for (const ValueInfo& info : graph.value_infos) sources_[info.name].info = &info;
    for (const ValueInfo& output : graph.outputs) sources_[output.name].output = &output;
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) sources_[name].producer = &node;
    }
  }

  std::vector<Model> run() && {
    std::size_t filled = nodes_;
    HashSet<std::size_t> closed;
    for (const Node& node : model_->graph.nodes) {
      const bool stands_alone = largest_branch(node) > nodes_;
      if (stands_alone || filled >= nodes_) filled = open_piece();
      const std::size_t own = pieces_.size() - 1;
      const auto earlier = node.is("QuantizeLinear") ? earliest_piece(node) : std::nullopt;
      if (!is_copied(node)) add(node, earlier && !closed.contains(*earlier) ? *earlier : own);
      filled += stands_alone ? nodes_ : 1;
      if (stands_alone) closed.insert(own);
    }
    if (filled >= nodes_) open_piece();
    for (const ValueInfo& output : model_->graph.outputs) {
      const std::size_t piece = sources_.at(output.name).home.value_or(pieces_.size() - 1);
      provide(output.name, piece);
      hand_on(output.name, piece);
    }
    if (!is_sorted_) return {};
    std::erase_if(pieces_, [](const Model& piece) { return piece.graph.outputs.empty(); });
    return std::move(pieces_);
  }

 private:
  struct Source {
    const ValueInfo* input = nullptr;
    const Initializer* stored = nullptr;
    const ValueInfo* info = nullptr;
    const ValueInfo* output = nullptr;
    const Node* producer = nullptr;
    std::optional<std::size_t> home;  // The piece that computes it. Empty if it is copied or not computed.
    bool is_handed_on = false;
  };

  // Whether each piece that reads this node's output gets its own copy of the node, which the runtime can then fuse or
  // fold.
  [[nodiscard]] bool is_copied(const Node& node) const {
    const auto source = node.is("Cast") || node.is("Identity") ? sources_.find(node.input(0)) : sources_.end();
    return node.is("DequantizeLinear") || node.is("Constant") || (source != sources_.end() && source->second.stored);
  }

  // Returns the number of nodes in it.
  std::size_t open_piece() {
    pieces_.push_back({.graph = {.rest = model_->graph.rest},
                       .ir_version = model_->ir_version,
                       .opsets = model_->opsets,
                       .functions = model_->functions});
    present_.emplace_back();
    return 0;
  }

  // Returns the piece that computes a QuantizeLinear's data, provided that its scale and zero point are not computed.
  std::optional<std::size_t> earliest_piece(const Node& node) const {
    const auto is_fixed = [&](const std::string& name) {
      const auto found = sources_.find(name);
      return found == sources_.end() || !found->second.producer || found->second.producer->is("Constant");
    };
    const auto data = sources_.find(node.input(0));
    if (data == sources_.end() || !is_fixed(node.input(1)) || !is_fixed(node.input(2))) return std::nullopt;
    return data->second.home;
  }

  void add(const Node& node, std::size_t piece) {
    for (const std::string& name : tensors_read(node)) provide(name, piece);
    Graph& graph = pieces_[piece].graph;
    graph.nodes.push_back(node);
    for (const std::string& name : node.outputs) {
      Source& source = sources_.at(name);
      present_[piece].insert(&source);
      if (!is_copied(node)) source.home = piece;
      if (source.info) graph.value_infos.push_back(*source.info);
    }
  }

  // Makes a tensor available in a piece. An unknown one, such as a sparse initializer, is in the graph's `rest`.
  void provide(const std::string& name, std::size_t piece) {
    const auto found = sources_.find(name);
    if (found == sources_.end() || !present_[piece].insert(&found->second).second) return;
    const Source& source = found->second;
    Graph& graph = pieces_[piece].graph;
    if (source.home) {
      hand_on(name, *source.home);
      graph.inputs.push_back({.name = name});
    } else if (source.producer && is_copied(*source.producer)) {
      add(*source.producer, piece);
    } else {
      is_sorted_ &= !source.producer;
      if (source.input) graph.inputs.push_back(*source.input);
      if (source.stored) graph.initializers.push_back(*source.stored);
    }
  }

  void hand_on(const std::string& name, std::size_t piece) {
    Source& source = sources_.at(name);
    if (!std::exchange(source.is_handed_on, true))
      pieces_[piece].graph.outputs.push_back(source.output ? *source.output : ValueInfo{.name = name});
  }

  const Model* model_;
  std::size_t nodes_;
  HashMap<std::string_view, Source> sources_;
  std::vector<Model> pieces_;
  std::vector<HashSet<const Source*>> present_;
  bool is_sorted_ = true;
};

}  // namespace

std::size_t largest_branch(const Node& node) {
  std::size_t largest = 0;
  for (const Attribute& attribute : node.attributes) {
    if (node.is("If") && !attribute.body.empty()) largest = std::max(largest, largest_graph(attribute.body.front()));
  }
  return largest;
}

std::size_t largest_graph(const Graph& graph) {
  std::size_t largest = graph.nodes.size();
  for (const Node& node : graph.nodes) largest = std::max(largest, largest_branch(node));
  return largest;
}

std::vector<Model> cut_into_pieces(const Model& model, std::size_t nodes) { return Cutter(model, nodes).run(); }

}  // namespace onnxquant
