#include "model/ops/answers.h"

#include <ranges>

#include "model/ops/operators.h"

namespace onnxquant {
namespace {

// Each of these lets a score come within a few percent of its limit.
constexpr float sigmoid_room = 6;
constexpr float tanh_room = 2;
constexpr float softmax_room = 5;

bool has_constant_operand(const GraphIndex& index, const Node& node) {
  return (operator_of(node).channels == ChannelFlow::sum || operator_of(node).channels == ChannelFlow::scale) &&
         (index.constant(node.input(0)) || index.constant(node.input(1)));
}

bool picks_or_averages(const Node& node) {
  return only_selects_values(node) || role_of(node) == Role::interpolates || node.is("Cast") || node.is("ReduceMax") ||
         node.is("ReduceMean") || operator_of(node).channels == ChannelFlow::pool;
}

// Finds the tensors that become outputs, or decide them, without passing a layer or gating an activation.
HashSet<std::string> find_answers(const GraphIndex& index, std::span<const Node* const> nodes) {
  const HashSet<std::string> probabilities = find_probabilities(index);
  HashSet<std::string> answers;
  for_each_graph(index.model().graph, [&](const Graph& graph) {
    for (const ValueInfo& output : graph.outputs) answers.insert(output.name);
  });
  for (const Node* node : nodes | std::views::reverse) {
    const bool decides = has(*node, Trait::gives_indices | Trait::ranks_rows) || node->op_type.starts_with("Greater") ||
                         node->op_type.starts_with("Less") || node->is("Log");
    const bool passes = decides || picks_or_averages(*node) || has_constant_operand(index, *node) ||
                        (node->is("Mul") && probabilities.contains(node->output(0)));
    if (passes && std::ranges::any_of(node->outputs, [&](const std::string& name) { return answers.contains(name); }))
      answers.insert(node->inputs.begin(), node->inputs.end());
  }
  return answers;
}

std::optional<Room> room_before(const Node& node) {
  if (node.is("Sigmoid")) return Room{{-sigmoid_room, sigmoid_room}};
  if (node.is("Tanh")) return Room{{-tanh_room, tanh_room}};
  if (node.is("Softmax") || node.is("LogSoftmax")) return Room{.above = softmax_room};
  return std::nullopt;
}

// Returns the room that the operand of a node with a constant needs, so that its result can have `room`.
std::optional<Room> room_before_constant(const GraphIndex& index, const Node& node, Room room) {
  const Tensor* constant = index.float_constant(node.input(1));
  if (!constant && (node.is("Add") || node.is("Mul"))) constant = index.float_constant(node.input(0));
  if (!constant || constant->size() == 0) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(constant->values<float>());
  const auto [low, high] = room.needed;
  if (holds_mask(least, std::max(most, 0.0F))) return room;
  const bool has_limits = low < high;
  if (node.is("Add")) return has_limits ? Room{{low - most, high - least}, room.above} : room;
  if (node.is("Sub")) return has_limits ? Room{{low + least, high + most}, room.above} : room;
  if (least <= 0) return std::nullopt;
  const float factor = node.is("Div") ? least : 1 / most;
  return Room{{low * factor, high * factor}, room.above * factor};
}

void widen_room(Room& room, const Room& other) {
  room = {room.needed.joined(other.needed), std::max(room.above, other.above)};
}

}  // namespace

HashSet<std::string> find_probabilities(const GraphIndex& index) {
  HashSet<std::string> found;
  const auto is_found = [&](const std::string& name) { return found.contains(name); };
  for (const Node* node : all_nodes(index.model().graph)) {
    const auto is_handed_on = [&](const Attribute& attribute) {
      return !attribute.body.empty() && std::ranges::any_of(attribute.body.front().outputs, is_found, &ValueInfo::name);
    };
    const bool passes = role_of(*node) == Role::joins ? std::ranges::any_of(node->inputs, is_found)
                                                      : picks_or_averages(*node) && is_found(node->input(0));
    const bool multiplies = node->is("Mul") && std::ranges::all_of(node->inputs, is_found);
    if (node->is("Sigmoid") || node->is("Softmax") || passes || multiplies) {
      found.insert(node->outputs.begin(), node->outputs.end());
    } else if (node->is("If") && std::ranges::any_of(node->attributes, is_handed_on)) {
      const Graph& branch = std::ranges::find_if(node->attributes, is_handed_on)->body.front();
      for (std::size_t at = 0; at < branch.outputs.size(); ++at)
        found.insert(is_found(branch.outputs[at].name) ? node->output(at) : "");
    }
    found.erase("");
  }
  return found;
}

HashMap<std::string, Room> find_room_for_answers(const GraphIndex& index) {
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  const HashSet<std::string> answers = find_answers(index, nodes);
  HashMap<std::string, Room> rooms;
  for (const Node* node : nodes | std::views::reverse) {
    std::optional<Room> room = answers.contains(node->output(0)) ? room_before(*node) : std::nullopt;
    for (const std::string& name : node->outputs) {
      if (room || !rooms.contains(name) || role_of(*node) == Role::clamps) continue;
      if (picks_or_averages(*node)) room = rooms.at(name);
      if (has_constant_operand(index, *node)) room = room_before_constant(index, *node, rooms.at(name));
    }
    const bool reads_all = role_of(*node) == Role::joins || has_constant_operand(index, *node);
    for (std::size_t input = 0; room && input < (reads_all ? node->inputs.size() : 1); ++input)
      widen_room(rooms[node->input(input)], *room);
  }
  for (const std::string& name : find_probabilities(index)) {
    if (answers.contains(name)) widen_room(rooms[name], {{0, 1}});
  }
  for (const Node* node : nodes) {
    if (node->is("Tanh") && answers.contains(node->output(0))) widen_room(rooms[node->output(0)], {{-1, 1}});
  }
  return rooms;
}

}  // namespace onnxquant
