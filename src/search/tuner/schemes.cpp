#include "search/tuner/schemes.h"

#include "model/ops/operators.h"
#include "model/ops/weights.h"

namespace onnxquant {

using Kind = InsertionPoint::Kind;

NodeFormat format_for(Treatment treatment, NodeFormat usual) {
  constexpr std::size_t block_of_nibbles = 32;
  if (treatment == Treatment::wide) return usual.with_wide_activations();
  if (treatment == Treatment::weights) return usual.with_float_activations();
  if (treatment == Treatment::bytes) return usual.with_byte_weights();
  if (treatment == Treatment::nibbles)
    return {.weight = make_format(ElementType::int4, /*symmetric=*/false),
            .table = usual.table,
            .block_size = block_of_nibbles};
  return usual;
}

std::vector<InsertionPoint> insertion_points(const GraphIndex& index, const Leaf& leaf, const TensorSizes& sizes,
                                             const HashSet<std::string>& exact) {
  const auto is_inside = [&](const Node* node) { return std::ranges::count(leaf.nodes, node) > 0; };
  const auto is_data = [&](const std::string& name) { return sizes.contains(name) && !exact.contains(name); };
  std::vector<InsertionPoint> points;
  for (std::size_t at = 0; at < leaf.nodes.size(); ++at) {
    const Node& node = *leaf.nodes[at];
    const bool is_weighted = &node == leaf.weighted;
    for (const std::size_t slot : is_weighted ? weight_layout(index, node)->weights() : std::vector<std::size_t>{})
      points.push_back({Kind::weight, at, slot});
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (is_data(node.input(slot)) && (is_weighted || !is_inside(index.producer(node.input(slot)))))
        points.push_back({Kind::input, at, slot});
    }
    for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
      const std::string& name = node.output(slot);
      const bool leaves = index.is_output(name) || !std::ranges::all_of(index.uses(name), is_inside, &Use::node);
      if (is_data(name) && leaves) points.push_back({Kind::output, at, slot});
    }
  }
  return points;
}

Site site_of(const Leaf& leaf, const InsertionPoint& point) {
  const Node& node = *leaf.nodes.at(point.node);
  return point.kind == Kind::output ? Site{.tensor = node.output(point.slot)}
                                    : Site{node.input(point.slot), node.name, point.slot};
}

Scheme::Scheme(std::span<const InsertionPoint> all, Treatment treatment, const NodeFormat& usual) {
  if (treatment == Treatment::none) return;
  const NodeFormat format = format_for(treatment, usual);
  for (const InsertionPoint& point : all) {
    if (point.kind == Kind::weight) {
      bits[point] = traits(format.weight.type).bits;
    } else if (format.activation) {
      bits[point] = traits(format.activation->type).bits;
    }
  }
}

std::string Scheme::hash() const {
  std::string text;
  for (const auto& [point, width] : bits)
    text += fmt::format("{} {} {} {};", static_cast<int>(point.kind), point.node, point.slot, width);
  return stable_hash(text);
}

Assignment with(Assignment assignment, std::span<const std::size_t> leaves, Treatment treatment) {
  for (const std::size_t leaf : leaves) assignment[leaf] = static_cast<char>(treatment);
  return assignment;
}

std::map<std::string, NodeOverride> overrides_for(const Model& model, const RegionMap& map,
                                                  const Assignment& assignment, const NodeFormat& usual) {
  std::map<std::string, NodeOverride> overrides;
  for (const Node* node : all_nodes(model.graph)) overrides[node->name] = {.reason = "tuning found it better in float"};
  for (std::size_t at = 0; at < map.leaves.size(); ++at) {
    const auto treatment = static_cast<Treatment>(assignment[at]);
    for (const Node* node : map.leaves[at].nodes) {
      if (treatment == Treatment::usual) {
        overrides.erase(node->name);
      } else if (treatment != Treatment::none) {
        overrides[node->name] = {.format = format_for(treatment, usual)};
      }
    }
  }
  return overrides;
}

std::optional<Treatment> treatment_in(const GraphIndex& other, const Leaf& leaf, std::span<const InsertionPoint> points,
                                      const NodeFormat& usual) {
  const Node* twin = other.node_named(leaf.weighted->name);
  if (!twin) twin = other.producer(leaf.weighted->output(0));
  if (!twin) return std::nullopt;
  const Tensor* weight = nullptr;
  bool is_folded = false;
  unsigned activation_bits = twin->op_type == "MatMulIntegerToFloat" ? 8 : 0;
  for (const InsertionPoint& point : points) {
    if (site_of(leaf, point).node != leaf.weighted->name) continue;
    const std::string& input = twin->input(point.slot);
    const Node* dequantizer = other.producer(input, "DequantizeLinear");
    if (const auto folded = point.kind == Kind::weight ? folded_weight(other, input) : std::nullopt) {
      weight = folded->values;
      is_folded = true;
    } else if (point.kind == Kind::weight) {
      weight = other.constant(dequantizer ? dequantizer->input(0) : input);
    } else if (point.kind == Kind::input && dequantizer) {
      activation_bits = std::max(traits(other.type(dequantizer->input(2)).element).bits, 8U);
    }
  }
  // Some tools keep the float weight, and quantize it in the graph. It is then not found here, but has a dequantizer.
  const bool is_quantized =
      weight ? weight->type() != ElementType::float32 : other.producer(twin->input(1), "DequantizeLinear") != nullptr;
  if (!is_quantized) return Treatment::none;
  const unsigned weight_bits = weight ? traits(weight->type()).bits : traits(usual.weight.type).bits;
  if (role_of(*leaf.weighted) == Role::weighted && (weight_bits == 4) != (traits(usual.weight.type).bits == 4))
    return weight_bits == 4 ? Treatment::nibbles : Treatment::bytes;
  if (is_folded) activation_bits = 0;
  if (!usual.activation || role_of(*leaf.weighted) != Role::weighted) return Treatment::usual;
  if (activation_bits == 0) return Treatment::weights;
  return activation_bits > traits(usual.activation->type).bits ? Treatment::wide : Treatment::usual;
}

}  // namespace onnxquant
