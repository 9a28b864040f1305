#include "quant/plan/slow_regions.h"

#include "base/disjoint_sets.h"
#include "model/ops/operators.h"
#include "quant/plan/kernel_costs.h"

namespace onnxquant {
namespace {

// Returns a tensor of the same size. Observing the input of a Relu would keep the runtime from fusing it.
std::string sized_like(const GraphIndex& index, const std::string& tensor) {
  const Node* reader = index.sole_consumer(tensor);
  return reader && role_of(*reader) == Role::clamps && reader->input(0) == tensor ? reader->output(0) : tensor;
}

// The further inputs of most nodes are weights, limits or indices.
std::span<const std::string> data_inputs(const Node& node) {
  const bool reads_all = role_of(node) == Role::other || role_of(node) == Role::joins;
  return std::span(node.inputs).first(reads_all ? node.inputs.size() : 1);
}

// Returns the mean number of values in a sample, or 0 for a constant.
double values_of(const GraphIndex& index, const std::string& tensor, const Statistics& statistics) {
  const auto found = statistics.tensors.find(sized_like(index, tensor));
  return found == statistics.tensors.end()
             ? 0
             : static_cast<double>(found->second.count) / static_cast<double>(statistics.samples);
}

void add_node(const GraphIndex& index, const Node& node, const Statistics& statistics, KernelTimes& times) {
  double inputs = 0;
  for (const std::string& name : data_inputs(node)) inputs += values_of(index, name, statistics);
  times.add_node(index, node, inputs, values_of(index, node.output(0), statistics));
}

// Counts each tensor that is quantized for a reader, or dequantized for one, once.
void add_conversions(const GraphIndex& index, const Quantizer& quantizer, std::span<const Node* const> users,
                     const Statistics& statistics, KernelTimes& times) {
  const HashSet<const Node*> inside(users.begin(), users.end());
  const auto reads_floats = [&](const Use& use) {
    return !inside.contains(use.node) && role_of(*use.node) != Role::reads_shape;
  };
  HashSet<std::string> converted;
  for (const Site& site : quantizer.sites) {
    const bool crosses = !site.node.empty() || index.is_output(site.tensor) ||
                         std::ranges::any_of(index.uses(site.tensor), reads_floats);
    if (crosses && !index.constant(site.tensor) && converted.insert(site.tensor).second)
      times.add_conversion(values_of(index, site.tensor, statistics));
  }
}

}  // namespace

std::vector<std::string> sized_tensors(const GraphIndex& index, const Placement& placement) {
  std::set<std::string> tensors;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && !index.constant(name)) tensors.insert(sized_like(index, name));
  };
  for (const std::vector<const Node*>& users : integer_users(index, placement)) {
    for (const Node* node : users) {
      std::ranges::for_each(node->outputs, add);
      std::ranges::for_each(data_inputs(*node), add);
    }
  }
  return {tensors.begin(), tensors.end()};
}

std::vector<const Node*> find_slow_regions(const GraphIndex& index, const Placement& placement,
                                           const Statistics& statistics) {
  const std::vector<std::vector<const Node*>> users = integer_users(index, placement);
  DisjointSets regions;
  HashMap<const Node*, std::size_t> first_quantizer;
  for (const std::vector<const Node*>& nodes : users) {
    const std::size_t quantizer = regions.add();
    for (const Node* node : nodes) regions.unite(first_quantizer.try_emplace(node, quantizer).first->second, quantizer);
  }
  std::vector<KernelTimes> times(users.size());
  for (std::size_t at = 0; at < users.size(); ++at) {
    if (!users[at].empty())
      add_conversions(index, placement.quantizers[at], users[at], statistics, times[regions.find(at)]);
  }
  for (const auto& [node, quantizer] : first_quantizer)
    add_node(index, *node, statistics, times[regions.find(quantizer)]);

  std::vector<const Node*> slow;
  for (const auto& [node, quantizer] : first_quantizer) {
    if (!times[regions.find(quantizer)].favours_integers()) slow.push_back(node);
  }
  return slow;
}

double float_nanoseconds(const GraphIndex& index, const Node& node, const Statistics& statistics) {
  KernelTimes times;
  add_node(index, node, statistics, times);
  return times.float_nanoseconds();
}

}  // namespace onnxquant
