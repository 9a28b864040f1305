#include "search/tuner/schemes.h"

#include "model/ops/operators.h"
#include "model/ops/weights.h"

namespace onnxquant {

using Kind = InsertionPoint::Kind;

NodeFormat format_for(Treatment treatment, NodeFormat usual) {
  std::optional<Format>& activation = usual.activation;
  if (treatment == Treatment::wide)
    activation =
        make_format(is_signed(activation->type) ? ElementType::int16 : ElementType::uint16, activation->symmetric);
  if (treatment == Treatment::weights) activation.reset();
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

Site resolve(const Leaf& leaf, const InsertionPoint& point) {
  const Node& node = *leaf.nodes.at(point.node);
  return point.kind == Kind::output ? Site{.tensor = node.output(point.slot)}
                                    : Site{node.input(point.slot), node.name, point.slot};
}

Scheme::Scheme(std::span<const InsertionPoint> all, Treatment treatment, const NodeFormat& usual) {
  for (const InsertionPoint& point : treatment == Treatment::none ? all.first(0) : all) {
    if (point.kind == Kind::weight) {
      bits[point] = traits(usual.weight.type).bits;
    } else if (treatment != Treatment::weights && usual.activation) {
      bits[point] = treatment == Treatment::wide ? 16 : traits(usual.activation->type).bits;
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

std::map<std::string, NodeFormat> node_formats(const RegionMap& map, const Assignment& assignment,
                                               const NodeFormat& usual) {
  std::map<std::string, NodeFormat> formats;
  for (std::size_t at = 0; at < map.leaves.size(); ++at) {
    const auto treatment = static_cast<Treatment>(assignment[at]);
    if (treatment == Treatment::none) continue;
    for (const Node* node : map.leaves[at].nodes) formats[node->name] = format_for(treatment, usual);
  }
  return formats;
}

std::optional<Treatment> treatment_in(const GraphIndex& other, const Leaf& leaf, std::span<const InsertionPoint> points,
                                      const NodeFormat& usual) {
  const Node* twin = other.node_named(leaf.weighted->name);
  if (!twin) twin = other.producer(leaf.weighted->output(0));
  if (!twin) return std::nullopt;
  bool has_weight = false;
  unsigned activation_bits = 0;
  for (const InsertionPoint& point : points) {
    if (resolve(leaf, point).node != leaf.weighted->name) continue;
    const Node* dequantizer = other.producer(twin->input(point.slot), "DequantizeLinear");
    const Tensor* stored = other.constant(twin->input(point.slot));
    if (point.kind == Kind::weight) has_weight |= dequantizer != nullptr || (stored && is_integer(stored->type()));
    if (point.kind == Kind::input && dequantizer)
      activation_bits = std::max(traits(other.type(dequantizer->input(2)).element).bits, 8U);
  }
  if (!has_weight) return Treatment::none;
  if (!usual.activation || role_of(*leaf.weighted) != Role::weighted) return Treatment::usual;
  if (activation_bits == 0) return Treatment::weights;
  return activation_bits > traits(usual.activation->type).bits ? Treatment::wide : Treatment::usual;
}

}  // namespace onnxquant
