#include "quant/placement/placement.h"

#include "base/error.h"
#include "model/ops/weights.h"

namespace onnxquant {

std::vector<std::string> Placement::observed() const {
  std::vector<std::string> tensors;
  for (const Quantizer& quantizer : quantizers)
    tensors.insert(tensors.end(), quantizer.observed.begin(), quantizer.observed.end());
  return tensors;
}

SiteMap::SiteMap(const Placement& placement) {
  for (std::size_t at = 0; at < placement.quantizers.size(); ++at) {
    if (!placement.quantizers[at].enabled) continue;
    for (const Site& site : placement.quantizers[at].sites) {
      if (!quantizers_.try_emplace({site.tensor, site.node, site.input}, at).second)
        fail("the tensor '{}' is quantized twice at one site.", site.tensor);
    }
  }
}

std::optional<std::size_t> SiteMap::find(const Site& site) const {
  const auto found = quantizers_.find({site.tensor, site.node, site.input});
  return found == quantizers_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::vector<const Node*>> integer_users(const GraphIndex& index, const Placement& placement) {
  const SiteMap sites(placement);
  const HashSet<std::string> folded(placement.folded_weights.begin(), placement.folded_weights.end());
  const auto reads_integers = [&](const Node& node) {
    if (const auto layout = weight_layout(index, node))
      return sites.at_input(node, layout->weight) && !folded.contains(node.name);
    return std::ranges::any_of(node.outputs,
                               [&](const std::string& name) { return sites.at_producer(name).has_value(); });
  };
  std::vector<std::vector<const Node*>> all;
  for (const Quantizer& quantizer : placement.quantizers) {
    std::vector<const Node*>& users = all.emplace_back();
    HashSet<const Node*> seen{nullptr};
    const auto add = [&](const Node* node) {
      if (seen.insert(node).second) users.push_back(node);
    };
    for (const Site& site : quantizer.is_weight ? std::span<const Site>{} : quantizer.sites) {
      add(site.node.empty() ? index.producer(site.tensor) : index.node_named(site.node));
      for (const Use& use : site.node.empty() ? index.uses(site.tensor) : std::span<const Use>{}) {
        if (reads_integers(*use.node)) add(use.node);
      }
    }
  }
  return all;
}

}  // namespace onnxquant
