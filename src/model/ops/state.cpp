#include "model/ops/state.h"

#include <ranges>

#include "base/formatting/text.h"
#include "model/ops/operators.h"

namespace onnxquant {
namespace {

// Drops the words by which exporters tell the two sides of a state apart.
std::string state_stem(const std::string& name) {
  std::string stem = lower_case(name);
  for (const std::string_view word :
       {"output", "input", "present", "past", "prev", "next", "new", "old", "out", "in"}) {
    for (std::size_t at = stem.find(word); at != std::string::npos; at = stem.find(word)) stem.erase(at, word.size());
  }
  std::erase_if(stem, [](char letter) { return letter == '_' || letter == '.'; });
  return stem;
}

// Examples are `state` and `new_state`, `h0` and `hn`, and `r1i` and `r1o`.
bool names_correspond(const std::string& input, const std::string& output) {
  const std::string before = state_stem(input);
  const std::string after = state_stem(output);
  if (before.find_first_not_of("0123456789:") == std::string::npos) return false;
  const std::string shortened = before.substr(0, before.size() - 1);
  return after == before || after == before + 'n' || (before.ends_with('0') && after == shortened + 'n') ||
         (before.ends_with('i') && after == shortened + 'o');
}

bool types_agree(const ValueType& input, const ValueType& output) {
  const auto agree = [](const Dim& left, const Dim& right) {
    return !left.is_fixed() || !right.is_fixed() || left.size == right.size;
  };
  return is_floating(input.element) && input.element == output.element &&
         (!input.shape || !output.shape || std::ranges::equal(*input.shape, *output.shape, agree));
}

bool is_named_like_state(const std::string& name) {
  const std::string stem = state_stem(name);
  return std::ranges::any_of(std::array{"state", "hidden", "mem", "cache"},
                             [&](const char* word) { return stem.find(word) != std::string::npos; }) &&
         stem.find("encoder") == std::string::npos && stem != "hiddenstates";
}

// A layer carries a state too, as long as no activation follows it.
bool carries_state(const Node& node) {
  return role_of(node) == Role::weighted || only_selects_values(node) || has(node, Trait::linear) || node.is("Where") ||
         node.is("Max") || node.is("Sum");
}

// Whether an input is a cache of open length that each step only extends, as with a decoder's keys and values. Its
// values reach the caches of later layers through sums, but never their own.
bool is_growing_cache(const GraphIndex& index, const ValueInfo& input) {
  return std::ranges::any_of(index.uses(input.name), [&](const Use& use) {
    if (!use.node->is("Concat") || !index.is_output(use.node->output(0)) || !input.type.shape) return false;
    const std::int64_t rank = std::ssize(*input.type.shape);
    const std::int64_t axis = use.node->integer("axis", 0);
    return -rank <= axis && axis < rank &&
           !(*input.type.shape)[static_cast<std::size_t>((axis + rank) % rank)].is_fixed();
  });
}

// Returns the tensors that `start` reaches through nodes that carry state.
HashSet<std::string> carried_from(const GraphIndex& index, const std::string& start) {
  HashSet<std::string> reached{start};
  for (std::vector open{start}; !open.empty();) {
    const std::string name = std::move(open.back());
    open.pop_back();
    for (const Use& use : index.uses(name)) {
      if (!carries_state(*use.node)) continue;
      std::ranges::copy_if(use.node->outputs, std::back_inserter(open),
                           [&](const std::string& next) { return !next.empty() && reached.insert(next).second; });
    }
  }
  return reached;
}

// Returns the tensors among `reached` that lead to `end`, or none if no sum is on the way. A cache that is only shifted
// or appended to takes no small steps.
std::vector<std::string> carriers_to(const GraphIndex& index, const std::string& end, HashSet<std::string> reached) {
  std::vector<std::string> carriers;
  if (reached.erase(end) > 0) carriers.push_back(end);
  bool accumulates = false;
  for (std::size_t at = 0; at < carriers.size(); ++at) {
    const Node* node = index.producer(carriers[at]);
    if (!node) continue;
    accumulates |= operator_of(*node).channels == ChannelFlow::sum;
    std::ranges::copy_if(node->inputs, std::back_inserter(carriers),
                         [&](const std::string& name) { return reached.erase(name) > 0; });
  }
  return accumulates ? carriers : std::vector<std::string>{};
}

}  // namespace

std::vector<StatePair> find_state(const GraphIndex& index) {
  const Graph& graph = index.model().graph;
  // Beside its state, a stream has an input and a result. Without them, this is a residual connection.
  if (graph.inputs.size() < 2 || graph.outputs.size() < 2) return {};
  std::vector<StatePair> pairs;
  const auto is_free = [&](const ValueInfo& input, const ValueInfo& output) {
    return types_agree(input.type, output.type) && input.name != output.name &&
           std::ranges::none_of(
               pairs, [&](const StatePair& pair) { return pair.input == input.name || pair.output == output.name; });
  };
  for (const ValueInfo& input : graph.inputs) {
    for (const ValueInfo& output : graph.outputs) {
      if (is_free(input, output) && names_correspond(input.name, output.name))
        pairs.push_back({input.name, output.name, carriers_to(index, output.name, carried_from(index, input.name))});
    }
  }
  // A state comes last among the inputs and the outputs, as a rule.
  for (const bool needs_carriers : {true, false}) {
    for (const ValueInfo& input : graph.inputs | std::views::drop(1) | std::views::reverse) {
      if (!is_floating(input.type.element) || (!needs_carriers && !is_named_like_state(input.name))) continue;
      if (needs_carriers && is_growing_cache(index, input)) continue;
      const HashSet<std::string> reached = carried_from(index, input.name);
      for (const ValueInfo& output : graph.outputs | std::views::reverse) {
        if (!is_free(input, output) || pairs.size() + 1 >= graph.outputs.size()) continue;
        std::vector<std::string> carriers = carriers_to(index, output.name, reached);
        if (!carriers.empty() || (!needs_carriers && input.type.shape && output.type.shape))
          pairs.push_back({input.name, output.name, std::move(carriers)});
      }
    }
  }
  return pairs;
}

HashSet<std::string> find_cell_states(const GraphIndex& index) {
  constexpr std::size_t initial_cell = 6;
  constexpr std::size_t last_cell = 2;
  HashSet<std::string> before;
  HashSet<std::string> after;
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  for (const Node* node : nodes) {
    if (!node->is("LSTM") || node->input(initial_cell).empty() || index.constant(node->input(initial_cell))) continue;
    before.insert(node->input(initial_cell));
    if (node->outputs.size() > last_cell) after.insert(node->output(last_cell));
  }
  const auto follow = [&](const std::string& from, const std::string& to) {
    if (before.contains(to) && !index.constant(from)) before.insert(from);
    if (after.contains(from)) after.insert(to);
  };
  for (std::size_t known = 0; known < before.size() + after.size();) {
    known = before.size() + after.size();
    for (const Node* node : nodes) {
      for (const std::string& input : only_selects_values(*node) ? node->inputs : std::vector<std::string>{})
        follow(input, node->output(0));
      for (const Attribute& branch : node->attributes) {
        for (std::size_t at = 0; node->is("If") && !branch.body.empty() && at < node->outputs.size(); ++at)
          follow(branch.body.front().outputs.at(at).name, node->output(at));
      }
    }
  }
  before.insert(after.begin(), after.end());
  return before;
}

}  // namespace onnxquant
