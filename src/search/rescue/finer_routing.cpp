#include "search/rescue/finer_routing.h"

#include <set>

#include "model/ops/mixtures.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

bool is_mostly_wide_experts(const Plan& plan) {
  std::size_t experts = 0;
  std::size_t all = 0;
  for (const auto& [nodes, weight, expert_input] : plan.matrices) {
    all += weight.values.size();
    if (expert_input != 0 && weight.format.bits() == 8) experts += weight.values.size();
  }
  return 2 * experts > all;
}

// Returns the names of the nodes that any router's scores depend on.
HashSet<std::string> nodes_before_routers(const GraphIndex& index) {
  const HashSet<const Node*> routers = find_routers(index);
  HashSet<std::string> names;
  for (std::vector open(routers.begin(), routers.end()); !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (!node || !names.insert(node->name).second) continue;
    for (const std::string& input : tensors_read(*node)) open.push_back(index.producer(input));
  }
  return names;
}

}  // namespace

std::optional<Candidate> with_finer_routing(const Candidate& candidate) {
  if (!is_mostly_wide_experts(candidate.plan)) return std::nullopt;
  const GraphIndex index(candidate.model);
  const HashSet<std::string> early = nodes_before_routers(index);
  Candidate finer = candidate;
  std::set<std::string> halved;
  for (BlockedMatrix& matrix : finer.plan.matrices) {
    if (matrix.expert_input != 0) continue;
    for (const std::string& name : std::exchange(matrix.nodes, {})) {
      if (!early.contains(name)) {
        matrix.nodes.push_back(name);
        continue;
      }
      finer.plan.float_nodes.push_back({.name = name, .reason = "its error would send tokens to other experts"});
      const WeightMatrix weight = matrix_of(index, *index.node_named(name)).value();
      if (weight.stored.type() == ElementType::float32) halved.insert(weight.name);
    }
  }
  std::erase_if(finer.plan.matrices, [](const BlockedMatrix& matrix) { return matrix.nodes.empty(); });
  finer.plan.lowerings.half_constants.assign(halved.begin(), halved.end());
  return finer;
}

}  // namespace onnxquant
