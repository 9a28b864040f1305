#include "quant/placement/placement.h"

#include "base/error.h"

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

}  // namespace onnxquant
