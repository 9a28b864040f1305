#include "quant/placement/inspect.h"

#include "model/ops/lineage.h"
#include "model/ops/operators.h"
#include "model/ops/readers.h"
#include "model/ops/weights.h"

namespace onnxquant {
namespace {

// A part with less than this share of the range would be left with fewer than 16 of the 256 quantized values.
constexpr float smallest_share = 1.0F / 16;

std::optional<std::string> unfitness(const TensorStatistics& seen) {
  // No real activation is this large, and its scale times a quantized value could overflow.
  constexpr float largest = 1e30F;
  const auto [low, high, non_finite] = seen.extent;
  if (seen.count == 0) return "had no values in any sample";
  if (non_finite > 0) return "held NaN or infinity";
  if (holds_mask(low, high)) return "held a mask";
  if (std::max(-low, high) > largest) return "held values near the limit of float32";
  return std::nullopt;
}

float width(const TensorStatistics& seen) { return std::max(seen.extent.high, 0.0F) - std::min(seen.extent.low, 0.0F); }

bool takes_apart(const Node& node) { return has(node, Trait::takes_apart); }

bool keeps_all(const Node& node) { return role_of(node) == Role::moves_values || role_of(node) == Role::clamps; }

}  // namespace

Inspection::Inspection(const GraphIndex& index, const Placement& placement) : index_(&index), placement_(&placement) {
  const SiteMap sites(placement);
  const HashSet<std::string> divisors = find_divisors(index);
  const bool calibrates = !placement.observed().empty();
  for (const Node* node : all_nodes(index.model().graph)) {
    add_mixture(*node, sites);
    const auto layout = weight_layout(index, *node);
    if (calibrates && layout && sites.at_input(*node, layout->weight) &&
        &index.graph_of(*node) != &index.model().graph) {
      const auto output = std::ranges::find_if_not(node->outputs, &std::string::empty);
      if (output != node->outputs.end()) nested_results_.emplace_back(node->name, *output);
    }
    for (std::size_t input = 0; input < node->inputs.size(); ++input) {
      const auto quantizer = sites.reaching(*node, input);
      const std::string& name = node->input(input);
      if (!quantizer || index.constant(name) || role_of(*node) == Role::weighted || !divisors.contains(name)) continue;
      const Format& format = placement.quantizers[*quantizer].format;
      divisors_.emplace_back(name, format.high - format.low);
    }
  }
}

// A mixture matters only if its parts are used separately: a node splits them, or the user reads them in an output.
void Inspection::add_mixture(const Node& node, const SiteMap& sites) {
  Mixture mixture;
  if (takes_apart(node) && !index_->constant(node.input(0))) {
    mixture = {.whole = node.input(0), .parts = node.outputs, .carriers = {node.input(0)}};
    for (const Node* step = index_->producer(node.input(0)); step && keeps_all(*step) && !takes_apart(*step);
         step = index_->producer(step->input(0))) {
      mixture.carriers.push_back(step->input(0));
    }
  } else if (role_of(node) == Role::joins) {
    mixture = {.whole = node.output(0), .parts = node.inputs, .carriers = {node.output(0)}};
    for (const Node* step = index_->sole_consumer(node.output(0)); step && keeps_all(*step);
         step = index_->sole_consumer(step->output(0))) {
      mixture.carriers.push_back(step->output(0));
    }
    if (!index_->is_output(mixture.carriers.back())) return;
  }
  const auto is_quantized = [&](const std::string& name) { return sites.at_producer(name).has_value(); };
  if (std::ranges::none_of(mixture.carriers, is_quantized) &&
      (mixture.carriers.empty() || !takes_apart(node) || !sites.at_input(node, 0)))
    return;
  std::erase_if(mixture.parts,
                [&](const std::string& name) { return index_->constant(name) || !index_->is_used(name); });
  mixtures_.push_back(std::move(mixture));
}

std::vector<std::string> Inspection::tensors() const {
  std::vector<std::string> names = placement_->observed();
  for (const Mixture& mixture : mixtures_) {
    names.push_back(mixture.whole);
    names.insert(names.end(), mixture.parts.begin(), mixture.parts.end());
  }
  for (const auto& [node, output] : nested_results_) names.push_back(output);
  for (const auto& [name, steps] : divisors_) names.push_back(name);
  return names;
}

void Inspection::add_findings(const Statistics& statistics, Findings& findings) const {
  const auto seen = [&](const std::string& name) -> const TensorStatistics& { return statistics.tensors.at(name); };
  for (const std::string& name : placement_->observed()) {
    if (const auto cause = unfitness(seen(name))) findings.unfit.emplace(name, *cause);
  }
  for (const auto& [node, output] : nested_results_) {
    if (seen(output).count == 0) findings.idle_nodes.insert(node);
  }
  for (const auto& [whole, parts, carriers] : mixtures_) {
    const auto is_drowned = [&](const std::string& part) {
      return width(seen(part)) > 0 && width(seen(part)) < smallest_share * width(seen(whole));
    };
    if (std::ranges::any_of(parts, is_drowned)) findings.fragile.insert(carriers.begin(), carriers.end());
  }
  for (const auto& [name, steps] : divisors_) {
    const float nearest_to_zero = std::max(seen(name).extent.low, -seen(name).extent.high);
    if (nearest_to_zero < 2 * width(seen(name)) / steps) findings.fragile.insert(name);
  }
}

}  // namespace onnxquant
