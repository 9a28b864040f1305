#include "evaluation/sensitivity/matching.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/tensor/convert.h"
#include "quant/formats/quantize_tensor.h"

namespace onnxquant {
namespace {

std::optional<Grid> grid_of(const GraphIndex& index, const Node& node) {
  const Tensor* scale = index.float_constant(node.input(1));
  const Tensor* zero_point = index.constant(node.input(2));
  if (!scale || scale->size() != 1 || !zero_point || zero_point->size() != 1 || !is_quantized_type(zero_point->type()))
    return std::nullopt;
  const Encoding encoding{.scale = scale->values<float>()[0],
                          .zero_point = static_cast<std::int32_t>(to_doubles(*zero_point)[0])};
  if (!std::isnormal(encoding.scale) || encoding.scale < 0) return std::nullopt;
  return Grid{.node = &node, .format = make_format(zero_point->type(), /*symmetric=*/false), .encoding = encoding};
}

// Returns the nodes that compute `name`, in execution order, going back as far as tensors for which `stops` holds.
template <typename Stops>
std::vector<const Node*> slice(const GraphIndex& index, const std::string& name, const Stops& stops) {
  std::vector<const Node*> nodes;
  std::unordered_set<const Node*> seen{index.producer(name)};
  std::vector<std::pair<const Node*, std::size_t>> path{{index.producer(name), 0}};
  while (!path.empty()) {
    const auto [node, input] = path.back();
    ++path.back().second;
    if (input == node->inputs.size()) {
      nodes.push_back(node);
      path.pop_back();
    } else if (const Node* producer = index.producer(node->input(input));
               producer && !stops(node->input(input)) && seen.insert(producer).second) {
      path.emplace_back(producer, 0);
    }
  }
  return nodes;
}

}  // namespace

Range Grid::range() const {
  return {.low = static_cast<float>(format.low - encoding.zero_point) * encoding.scale,
          .high = static_cast<float>(format.high - encoding.zero_point) * encoding.scale};
}

Tensor Grid::rounded(std::span<const float> values) const {
  std::vector result(values.begin(), values.end());
  if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    round_in_place(result, format, encoding);
  return Tensor::vector(std::move(result));
}

Matching::Matching(const Model& reference, const Model& quantized, const std::set<std::string>& unlike)
    : reference_(reference), quantized_(quantized), float_types_(reference), quantized_types_(quantized) {
  const auto add = [&](const std::string& name) {
    auto found = unlike.contains(name) ? std::nullopt : match(name);
    if (!found) return;
    match_positions_[name] = matches_.size();
    matches_.push_back(std::move(*found));
  };
  for (const ValueInfo& input : reference.graph.inputs) add(input.name);
  for (const Node* node : all_nodes(reference.graph)) std::ranges::for_each(node->outputs, add);
  for (std::size_t result = 0; result < matches_.size(); ++result) {
    if (auto found = segment(result)) {
      segment_positions_[matches_[result].name] = segments_.size();
      segments_.push_back(std::move(*found));
    }
  }
}

const Match* Matching::find(const std::string& name) const {
  const auto found = match_positions_.find(name);
  return found == match_positions_.end() ? nullptr : &matches_[found->second];
}

const Segment* Matching::segment_of(const std::string& name) const {
  const auto found = segment_positions_.find(name);
  return found == segment_positions_.end() ? nullptr : &segments_[found->second];
}

bool Matching::is_in_both(const std::string& name) const {
  const auto is_computed = [&](const GraphIndex& index) { return index.graph_of(name) && !index.constant(name); };
  return is_computed(reference_) && is_computed(quantized_) && float_types_[name] == quantized_types_[name];
}

bool Matching::is_shared(const std::string& name) const {
  return is_in_both(name) && (find(name) || !float_types_.is_float32(name) || !reference_.producer(name));
}

std::optional<Match> Matching::match(const std::string& name) const {
  if (!is_in_both(name) || !float_types_.is_float32(name)) return std::nullopt;
  Match found{.name = name, .awaits_rounding = !quantized_.is_output(name)};
  for (const auto& [reader, input] : quantized_.uses(name)) {
    if (role_of(*reader) == Role::reads_shape) continue;
    const auto grid = reader->is("QuantizeLinear") && input == 0 ? grid_of(quantized_, *reader) : std::nullopt;
    found.awaits_rounding &= grid && (!found.grid || found.grid->equals(*grid));
    if (!grid) continue;
    found.grid = grid;
    // If this quantizer has replaced a Relu or Clip, the clamp's output is matched instead, and stands for both.
    const auto restores_clamped = [&](const Use& use) {
      const Node* clamp = reference_.producer(use.node->output(0));
      return use.node->is("DequantizeLinear") && clamp && role_of(*clamp) == Role::clamps;
    };
    if (reference_.producer(name) && std::ranges::any_of(quantized_.uses(reader->output(0)), restores_clamped))
      return std::nullopt;
  }
  found.awaits_rounding &= found.grid.has_value();
  const Node* dequantizer = quantized_.producer(name, "DequantizeLinear");
  if (!found.grid && dequantizer && quantized_.producer(dequantizer->input(0), "QuantizeLinear"))
    found.grid = grid_of(quantized_, *dequantizer);
  return found;
}

std::optional<Segment> Matching::segment(std::size_t result) const {
  const Match& own = matches_[result];
  if (!reference_.producer(own.name) || !quantized_.producer(own.name)) return std::nullopt;
  const auto stops = [&](const std::string& name) { return is_shared(name); };
  Segment found{.result = result,
                .float_nodes = slice(reference_, own.name, stops),
                .quantized_nodes = slice(quantized_, own.name, stops)};
  bool reads_quantized = false;
  for (const Node* node : found.quantized_nodes) {
    if (node->has_body()) return std::nullopt;
    reads_quantized |= node->is("DequantizeLinear");
    for (const std::string& name : node->inputs) {
      if (!name.empty() && !is_shared(name) && !quantized_.producer(name) && !quantized_.constant(name))
        return std::nullopt;
      if (!find(name)) continue;
      found.inputs.push_back(match_positions_.at(name));
      reads_quantized |= find(name)->grid && quantized_.producer(name, "DequantizeLinear");
    }
  }
  const auto weighted = std::ranges::find_if(
      found.float_nodes, [&](const Node* node) { return weight_layout(reference_, *node).has_value(); });
  const auto computes = std::ranges::find_if(found.float_nodes.rbegin(), found.float_nodes.rend(),
                                             [](const Node* node) { return role_of(*node) != Role::clamps; });
  found.main_node = computes == found.float_nodes.rend() ? found.float_nodes.back() : *computes;
  if (weighted != found.float_nodes.end()) found.main_node = *weighted;
  found.writes_quantized =
      reads_quantized && own.grid && (own.awaits_rounding || own.grid->node->is("DequantizeLinear"));
  return found;
}

}  // namespace onnxquant
