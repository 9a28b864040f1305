#include "quant/emit/emit.h"
#include "quant/formats/quantize_tensor.h"

namespace onnxquant {

void round_weights_in_place(Editor& editor, Plan& plan) {
  for (Quantizer& quantizer : plan.quantizers) {
    // A constant may share its scale with other tensors, and then keeps its Q/DQ like them.
    const auto reads_the_weight = [&](const Site& site) {
      return !site.node.empty() && site.tensor == quantizer.sites.front().tensor && editor.constant(site.tensor);
    };
    if (!quantizer.enabled || !std::ranges::all_of(quantizer.sites, reads_the_weight)) continue;
    const Tensor rounded = rounded_weight(*editor.constant(quantizer.sites.front().tensor), quantizer);
    for (const Site& site : quantizer.sites)
      editor.set_constant_input(*editor.node_named(site.node), site.input, site.tensor, rounded);
    quantizer.enabled = false;
  }
}

}  // namespace onnxquant
