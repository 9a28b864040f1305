#include "quant/placement/node_filter.h"

#include "base/formatting/text.h"

namespace onnxquant {
namespace {

bool has_type(const Node& node, const std::string& type) {
  const std::string wanted = lower_case(type);
  return wanted == lower_case(node.op_type) || (!wanted.empty() && wanted == lower_case(node.former_op_type));
}

bool has_name(const Node& node, const std::string& pattern) { return matches_wildcard(pattern, node.name); }

bool any_matches(const std::vector<std::string>& entries, const Node& node,
                 bool (*matches)(const Node&, const std::string&)) {
  return std::ranges::any_of(entries, [&](const std::string& entry) { return matches(node, entry); });
}

}  // namespace

std::optional<std::string> NodeFilter::exclusion(const Node& node) const {
  if (any_matches(exclude_nodes, node, has_name)) return "excluded by --exclude-nodes";
  if (any_matches(exclude_op_types, node, has_type)) return "excluded by --exclude-op-types";

  return std::nullopt;
}

std::optional<std::string> NodeFilter::refusal(const Node& node) const {
  if (!op_types.empty() && !any_matches(op_types, node, has_type)) return "not among --op-types";
  return exclusion(node);
}

void NodeFilter::warn_of_unmatched(const Model& model, Log& log) const {
  const std::vector<const Node*> nodes = all_nodes(model.graph);
  const auto check = [&](std::string_view flag, const std::vector<std::string>& entries, const auto& matches,
                         std::string Node::* field) {
    for (const std::string& entry : entries) {
      if (std::ranges::any_of(nodes, [&](const Node* node) { return matches(*node, entry); })) continue;
      std::vector<std::string> present;
      present.reserve(nodes.size());
      for (const Node* node : nodes) present.push_back(node->*field);
      log.warn("{} '{}' matches no node of the optimized model. The nearest is '{}'.", flag, entry,
               nearest(entry, present));
    }
  };
  check("--op-types", op_types, has_type, &Node::op_type);
  check("--exclude-op-types", exclude_op_types, has_type, &Node::op_type);
  check("--exclude-nodes", exclude_nodes, has_name, &Node::name);
}

}  // namespace onnxquant
