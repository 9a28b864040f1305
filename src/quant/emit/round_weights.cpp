#include "base/parallel.h"
#include "model/ops/operators.h"
#include "quant/emit/emit.h"
#include "quant/formats/quantize_tensor.h"

namespace onnxquant {

void round_weights_in_place(Editor& editor, Plan& plan, std::size_t threads) {
  std::vector<Quantizer*> chosen;
  for (Quantizer& quantizer : plan.quantizers) {
    // A constant may share its scale with other tensors, and then keeps its Q/DQ like them. So does a table, of which
    // each run dequantizes only a few rows.
    const auto reads_the_weight = [&](const Site& site) {
      return !site.node.empty() && site.tensor == quantizer.sites.front().tensor && editor.constant(site.tensor) &&
             !has(*editor.node_named(site.node), Trait::looks_up);
    };
    if (quantizer.enabled && std::ranges::all_of(quantizer.sites, reads_the_weight)) chosen.push_back(&quantizer);
  }
  // A few weights are replaced at a time, so that the old ones can be freed as the new ones are made.
  for (std::span rest(chosen); !rest.empty();) {
    const std::span some = rest.first(std::min(2 * threads, rest.size()));
    rest = rest.subspan(some.size());
    std::vector<Tensor> rounded(some.size());
    parallel_for(some.size(), threads, [&](std::size_t at) {
      rounded[at] = rounded_weight(*editor.constant(some[at]->sites.front().tensor), *some[at]);
    });
    for (std::size_t at = 0; at < some.size(); ++at) {
      for (const Site& site : some[at]->sites)
        editor.set_constant_input(*editor.node_named(site.node), site.input, site.tensor, rounded[at]);
      some[at]->enabled = false;
    }
  }
}

}  // namespace onnxquant
