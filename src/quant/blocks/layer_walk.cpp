#include "quant/blocks/layer_walk.h"

#include "base/os/system.h"
#include "model/graph/proto.h"
#include "model/ops/mixtures.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

constexpr std::size_t most_state_bytes = std::size_t{256} << 20U;

// Returns the nodes that compute `wanted` from the tensors in `known`, in the graph's order.
std::vector<const Node*> nodes_for(const GraphIndex& index, std::vector<std::string> wanted,
                                   const HashSet<std::string>& known,
                                   const HashMap<const Node*, std::size_t>& positions) {
  std::map<std::size_t, const Node*> found;
  while (!wanted.empty()) {
    const Node* node = known.contains(wanted.back()) ? nullptr : index.producer(wanted.back());
    wanted.pop_back();
    if (positions.contains(node) && found.emplace(positions.at(node), node).second)
      std::ranges::move(tensors_read(*node), std::back_inserter(wanted));
  }
  std::vector<const Node*> nodes;
  nodes.reserve(found.size());
  for (const auto& [position, node] : found) nodes.push_back(node);
  return nodes;
}

// Returns a model of `nodes` with the constants that they read, and with untyped inputs for what else they read.
Model model_of(const GraphIndex& index, std::span<const Node* const> nodes) {
  const Model& whole = index.model();
  Model part{.graph = named_graph("stretch"), .ir_version = whole.ir_version, .opsets = whole.opsets};
  HashSet<std::string> present;
  for (const Node* node : nodes) {
    for (const std::string& name : tensors_read(*node)) {
      if (index.graph_of(name) != &whole.graph || !present.insert(name).second) continue;
      if (const Tensor* constant = index.constant(name)) {
        part.graph.initializers.push_back({.name = name, .tensor = *constant});
      } else {
        part.graph.inputs.push_back({.name = name});
      }
    }
    part.graph.nodes.push_back(*node);
    present.insert(node->outputs.begin(), node->outputs.end());
  }
  return part;
}

// Looks past a bias.
std::string residual_of(const GraphIndex& index, const std::string& output) {
  const Node* sum = index.sole_consumer(output);
  if (!sum || !(sum->is("Add") || sum->op_type.starts_with("Skip"))) return "";
  const std::string& other = sum->input(sum->input(0) == output ? 1 : 0);
  return index.constant(other) ? residual_of(index, sum->output(0)) : other;
}

}  // namespace

LayerWalk::LayerWalk(const Model& model, const Decoder& decoder, std::span<const WeightMatrix> matrices,
                     Executor executor, const std::set<std::string>& watched)
    : decoder_(decoder.in_float32()),
      executor_(std::move(executor)),
      logits_(model.graph.outputs[decoder.logits].name) {
  // A failure must not load the whole model for a diagnosis.
  executor_.source = nullptr;
  Model simple = first_step_of(model, decoder);
  for (Decoder::Slot& slot : decoder_.inputs) slot.capacity = 0;
  simple.graph.outputs = {model.graph.outputs[decoder.logits]};
  drop_dead_nodes(simple);
  Editor editor(simple);
  for (const WeightMatrix& matrix : matrices) {
    for (const std::string& name : matrix.matmuls) {
      if (const Node* node = editor.node_named(name); node && node->is("Gemm")) reduce_to_matmul(editor, *node);
    }
  }
  find_levels(editor, matrices);
  cut_stretches(editor, watched);
}

void LayerWalk::find_levels(const GraphIndex& index, std::span<const WeightMatrix> matrices) {
  HashMap<std::string_view, Layer> readers;
  for (std::size_t at = 0; at < matrices.size(); ++at) {
    for (const std::string& name : matrices[at].matmuls) readers[name] = {at, false};
    for (const std::string& name : matrices[at].lookups) readers[name] = {at, true};
  }
  HashMap<std::string, std::size_t> depths;
  for (const Node& node : index.model().graph.nodes) {
    std::size_t depth = 0;
    for (const std::string& name : tensors_read(node)) depth = std::max(depth, name.empty() ? 0 : depths[name]);
    if (const auto reader = readers.find(node.name); reader != readers.end()) {
      const Layer& layer = reader->second;
      levels_.resize(std::max(levels_.size(), depth + 1));
      levels_[depth++].push_back({layer.matrix, layer.is_lookup, node.input(layer.is_lookup ? 1 : 0), node.output(0),
                                  residual_of(index, node.output(0))});
    }
    for (const std::string& name : node.outputs) depths[name] = depth;
  }
}

// Each node runs as late as it can, so that few tensors are alive between levels.
void LayerWalk::cut_stretches(const GraphIndex& index, const std::set<std::string>& watched) {
  HashMap<const Node*, std::size_t> positions;
  for (const Node& node : index.model().graph.nodes) positions.emplace(&node, positions.size());
  const std::array ending{Layer{.input = logits_}};
  HashSet<std::string> known;
  HashMap<std::string, std::size_t> stretch_of;
  // For each tensor that a state holds, the stretch after which it is spent.
  std::map<std::string, std::size_t> last_uses;
  for (const Decoder::Slot& slot : decoder_.inputs) last_uses[slot.info.name] = 0;

  for (std::size_t at = 0; at <= levels_.size(); ++at) {
    const std::span<const Layer> layers = at < levels_.size() ? std::span<const Layer>(levels_[at]) : ending;
    std::vector<std::string> wanted;
    std::ranges::transform(layers, std::back_inserter(wanted), &Layer::input);
    const std::vector<const Node*> nodes = nodes_for(index, wanted, known, positions);
    const Graph& graph = stretches_.emplace_back(model_of(index, nodes)).model.graph;
    for (const Node* node : nodes) {
      known.insert(node->outputs.begin(), node->outputs.end());
      for (const std::string& name : node->outputs) stretch_of[name] = at;
    }
    for (const ValueInfo& input : graph.inputs) last_uses[input.name] = std::max(last_uses[input.name], at);
    for (const Node* node : nodes) {
      std::ranges::copy_if(node->outputs, std::back_inserter(wanted),
                           [&](const auto& name) { return watched.contains(name); });
      if (!is_mixture(*node)) continue;
      stretches_[at].mixtures.push_back({node->name, node->input(0), node->input(1)});
      wanted.insert(wanted.end(), {node->input(0), node->input(1)});
    }
    for (const std::string& name : wanted) last_uses[name] = at + 1;
    for (const Layer& layer : layers) known.insert(layer.output);
  }
  for (const auto& [name, last_use] : last_uses) {
    if (stretch_of.contains(name)) stretches_[stretch_of.at(name)].model.graph.outputs.push_back({.name = name});
    if (last_use < stretches_.size()) stretches_[last_use].spent.push_back(name);
  }
}

Feed LayerWalk::run_stretch(std::size_t position, Feed state) const {
  const auto& [model, spent, mixtures] = stretches_[position];
  if (!model.graph.nodes.empty()) {
    Feed feed;
    for (const ValueInfo& input : model.graph.inputs) feed[input.name] = state.at(input.name);
    std::unique_lock lock(mutex_);
    if (!loaded_.second || loaded_.first != position) {
      Model typed = in_float32(model);
      for (ValueInfo& input : typed.graph.inputs) input.type = {.element = feed.at(input.name).type()};
      loaded_ = {position,
                 std::make_shared<const Session>(executor_.load_float(typed, {.provider = executor_.provider}))};
    }
    const std::shared_ptr<const Session> session = loaded_.second;
    lock.unlock();
    for (std::size_t at = 0; Tensor& output : session->run(feed))
      state[model.graph.outputs[at++].name] = std::move(output);
  }
  for (const std::string& name : spent) state.erase(name);
  return state;
}

Feed LayerWalk::start(std::span<const std::int64_t> tokens) const { return run_stretch(0, decoder_.feed(tokens)); }

Feed LayerWalk::pass(std::size_t level, Feed state, const Kernels& kernels) const {
  for (std::size_t at = 0; const Layer& layer : levels_[level])
    state[layer.output] = kernels(at++).apply(state.at(layer.input));
  return run_stretch(level + 1, std::move(state));
}

void LayerWalk::put_away(Feed& state, std::size_t count) const {
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : state) bytes += tensor.data().size();
  if (bytes * count <= most_state_bytes) return;
  {
    const std::scoped_lock lock(mutex_);
    if (!spill_) spill_.emplace();
  }
  for (auto& [name, tensor] : state) {
    tensor = spilled(tensor, *spill_);
    release_if_mapped(tensor.data());
  }
}

}  // namespace onnxquant
